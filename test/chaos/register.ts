import { Redis } from 'ioredis';
import type { Write } from './history.js';

const LOG = 'writes';
const PAGE = 50_000;

// KEYS: the counter. ARGV: the token. Returns the value, or nil for a token that has been fenced off.
// The token is recorded at the read, so that whoever read earlier can no longer write.
const READ = `
local fence, value = unpack(redis.call('HMGET', KEYS[1], 'fence', 'value'))
if tonumber(ARGV[1]) < tonumber(fence or 0) then return nil end
redis.call('HSET', KEYS[1], 'fence', ARGV[1])
return tonumber(value or 0)`;

// KEYS: the counter, the log. ARGV: the token, the value. Returns 1 if the write was accepted.
const WRITE = `
if redis.call('HGET', KEYS[1], 'fence') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'value', ARGV[2])
redis.call('RPUSH', KEYS[2], KEYS[1] .. ' ' .. ARGV[1] .. ' ' .. ARGV[2])
return 1`;

interface Scripts {
  fencedRead(key: string, token: number): Promise<number | null>;
  fencedWrite(key: string, log: string, token: number, value: number): Promise<number>;
}

/** The resource that the locks protect: fenced counters on a Redis that no fault touches. */
export class Register {
  private readonly redis: Redis & Scripts;

  constructor(url: string) {
    const scripts = { fencedRead: { lua: READ, numberOfKeys: 1 }, fencedWrite: { lua: WRITE, numberOfKeys: 2 } };
    this.redis = new Redis(url, { scripts, enableAutoPipelining: true }) as Redis & Scripts;
  }

  /** Reads, waits for `pause`, and writes one more. Returns false if the fence refused either step. */
  async increment(key: string, token: number, pause?: () => Promise<void>): Promise<boolean> {
    const value = await this.redis.fencedRead(key, token);
    await pause?.();
    return value !== null && (await this.redis.fencedWrite(key, LOG, token, value + 1)) === 1;
  }

  /** The accepted writes, in order. The register logs them itself, so those of a killed worker are there too. */
  async writes(): Promise<Write[]> {
    const writes: Write[] = [];
    for (;;) {
      const lines = await this.redis.lrange(LOG, writes.length, writes.length + PAGE);
      if (lines.length === 0) return writes;
      for (const [key, token, value] of lines.map((line) => line.split(' '))) {
        writes.push({ key: key!, token: Number(token), value: Number(value) });
      }
    }
  }

  close(): void {
    this.redis.disconnect();
  }
}
