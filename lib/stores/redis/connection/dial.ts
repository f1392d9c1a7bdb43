import { Redis, type RedisOptions } from 'ioredis';
import { detached } from '../../../core/runtime/detached.js';
import { systemClock } from '../../../core/runtime/clock.js';
import { DIAL_TIMEOUT } from '../../roster/timing.js';
import { sanitized } from './redis-error.js';

/** One socket and nothing else: a command is written once, now, or not at all. */
const BARE = {
  lazyConnect: true,
  protocol: 2,
  keyPrefix: '',
  retryStrategy: null,
  reconnectOnError: null,
  enableOfflineQueue: false,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  disableClientInfo: true,
  stringNumbers: false,
  replyMapping: 'legacy',
  maintNotifications: 'disabled',
  readOnly: false,
  monitor: false,
} as const;

/** Where and how to connect. */
export type Target = RedisOptions;

/** One attempt to connect, and then the socket that it has opened. */
export class Dial {
  /** Called once, when the socket fails or is aborted. */
  onEnd: ((error: Error) => void) | undefined;
  #socket: Redis | undefined;
  readonly #target: Target;
  private ended = false;

  constructor(target: Target) {
    this.#target = target;
  }

  /** Connects, and runs `greet` on the socket. It rejects with an error that holds no secret. */
  open<T>(greet: (socket: Redis) => Promise<T>): Promise<T> {
    const timeout = systemClock.setTimeout(() => this.abort(new Error(`Redis gave no answer for ${DIAL_TIMEOUT} ms`)), DIAL_TIMEOUT);
    return new Promise<T>((resolve, reject) => {
      this.onEnd = reject;
      detached(() => this.connect()).then(greet).then(resolve, (error: Error) => this.abort(error));
    }).finally(() => timeout.cancel());
  }

  abort(cause = new Error('the connection to Redis was closed')): void {
    if (this.ended) return;
    this.ended = true;
    this.#socket?.disconnect();
    this.onEnd?.(sanitized(cause));
  }

  private async connect(): Promise<Redis> {
    const socket = (this.#socket = new Redis({ ...this.#target, ...BARE } as RedisOptions as {}));
    // A refused SELECT is only reported as an event, and the client would go on in database 0.
    socket.on('error', (error: Error) => this.abort(error)).on('close', () => this.abort());
    await socket.connect();
    return socket;
  }
}
