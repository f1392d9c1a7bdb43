import { HttpStatus, Injectable, Logger, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { Redis, ReplyError } from 'ioredis';
import { Refusal } from '../http/refusal.js';
import { Settings } from '../settings.js';

/**
 * A process can freeze past its lease and wake believing that it still holds the lock. Only the data can stop it: each
 * record keeps the highest fencing token that it has seen, and refuses a lower one. Call `fence` on the read as well as
 * on the write, or a stale write could still land between the next holder's read and its write.
 */
const FENCE = `
  local function fence(record, token)
    assert(tonumber(token) >= tonumber(redis.call('HGET', record, 'fence') or 0), 'STALE_LOCK')
    redis.call('HSET', record, 'fence', token)
  end
`;

/** The app's own data. It happens to live in Redis too, and the locks know nothing of it. */
@Injectable()
export class Database implements OnModuleInit, OnApplicationShutdown {
  private readonly logger: Logger = new Logger(Database.name);
  private readonly redis: Redis;
  private lastError: Error | undefined;

  constructor({ redisUrl }: Settings) {
    this.redis = new Redis(redisUrl, { lazyConnect: true, commandTimeout: 5_000, maxRetriesPerRequest: 1 });
    this.redis.on('error', (error: Error) => (this.lastError = error));
  }

  async onModuleInit(): Promise<void> {
    await this.redis.connect().catch((error: Error) => {
      throw new Error(`Cannot use the Redis at REDIS_URL: ${(this.lastError ?? error).message}`);
    });
  }

  onApplicationShutdown(): void {
    this.redis.disconnect();
  }

  /** Runs a Lua script, which may call `fence(record, token)`. After a reconnect a script can be sent again. */
  async run<Reply = void>(script: string, keys: string[], args: (string | number)[] = []): Promise<Reply> {
    try {
      return (await this.redis.eval(FENCE + script, keys.length, ...keys, ...args)) as Reply;
    } catch (error) {
      if (error instanceof ReplyError && String(error).includes('STALE_LOCK')) {
        throw new Refusal(HttpStatus.CONFLICT, 'STALE_LOCK', 'The lock ran out, so nothing was changed. Try again.');
      }
      this.logger.error(String(error));
      throw new Refusal(HttpStatus.SERVICE_UNAVAILABLE, 'DATA_UNAVAILABLE', 'The database gave no usable answer.');
    }
  }
}
