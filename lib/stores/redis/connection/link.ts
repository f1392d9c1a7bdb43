import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { Redis, type RedisOptions } from 'ioredis';
import { detached } from '../../../core/runtime/detached.js';
import { LockUsageError } from '../../../core/api/errors.js';
import { REQUEST_TTL } from '../../../core/store/lock-store.js';
import { TransientError, sanitized } from './redis-error.js';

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

/** Long enough for a name server's second attempt. */
const SLOW_DIAL = 6000;

interface LinkOwner {
  /** Where to connect now, if that is known. */
  target(): RedisOptions | undefined;
  /** Runs on each new socket before anything else may use it. */
  greet(client: Redis): Promise<unknown>;
  up?(): void;
  down?(error: Error): void;
}

/** A connection that replaces its socket when that fails or falls silent. */
export class Link {
  /** The client, while it is usable. */
  client: Redis | undefined;
  /** Why it is not. */
  error: Error = new TransientError('Redis has not answered yet');
  #socket: Redis | undefined;
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Infinity;
  private closed = false;
  private failures = 0;
  private pending = 0;
  private heardAt = 0;
  private suspectedAt = 0;
  private patience = REQUEST_TTL;
  private handshake: number | undefined;

  constructor(private readonly owner: LinkOwner) {
    this.schedule(0);
  }

  get idle(): boolean {
    return this.pending === 0;
  }

  /** Call for each request that is written, and `heard` for each that settles. */
  sent(): void {
    if (this.pending++ === 0) this.heardAt = performance.now();
    this.schedule(this.heardAt + this.patience);
  }

  heard(client: Redis): void {
    if (client !== this.client) return;
    if (--this.pending === 0) this.patience = REQUEST_TTL;
    else this.heardAt = performance.now();
  }

  async request<T>(send: (client: Redis) => Promise<T>): Promise<T> {
    const { client } = this;
    if (!client) throw this.error;
    this.sent();
    try {
      return await send(client);
    } finally {
      this.heard(client);
    }
  }

  /** A lease is running out: bear silence for no longer than `reply`, and a handshake for no longer than `connect`. */
  hurry(reply: number, connect: number): void {
    this.patience = Math.min(this.patience, Math.max(this.client ? reply : connect, 3 * (this.handshake ?? reply)));
    this.schedule(this.heardAt + (this.#socket ? this.patience : connect / 2));
  }

  /** Abandons the socket, and connects again. */
  drop(cause: Error): void {
    const socket = this.#socket;
    if (!socket) return;
    this.#socket = this.client = undefined;
    this.error = sanitized(cause);
    this.heardAt = performance.now();
    this.timerAt = Infinity;
    clearTimeout(this.timer);
    socket.disconnect();
    if (this.closed) return;
    const delay = this.error instanceof LockUsageError ? 1000 : Math.min(10 * 2 ** this.failures, 150);
    this.failures++;
    this.schedule(this.heardAt + delay * (1 + Math.random() / 3));
    this.owner.down?.(this.error);
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
    this.drop(new Error('the connection is closed'));
  }

  private schedule(time: number): void {
    if (time >= this.timerAt || this.closed) return;
    this.timerAt = time;
    clearTimeout(this.timer);
    this.timer = detached(() => setTimeout(() => this.look(), Math.max(time - performance.now(), 1)));
  }

  private look(): void {
    this.timerAt = Infinity;
    if (!this.#socket) return void this.connect();
    if (this.pending === 0) return;
    const time = performance.now();
    const deadline = this.heardAt + this.patience;
    if (time < deadline) return this.schedule(deadline);
    // After a stall the reply may be in the socket already, so I/O gets a whole turn before the verdict.
    if (this.suspectedAt > this.heardAt)
      return this.drop(new Error(`Redis gave no answer for ${Math.round(this.patience)} ms`));
    this.suspectedAt = time;
    this.schedule(time);
  }

  private async connect(): Promise<void> {
    const target = this.owner.target();
    const start = (this.heardAt = performance.now());
    if (!target) return this.schedule(start + 10);
    const socket = (this.#socket = new Redis({ ...target, ...BARE } as RedisOptions as {}));
    const fail = (error: Error): void => void (this.#socket === socket && this.drop(error));
    // A refused SELECT is only reported as an event, and the client would go on in database 0.
    socket.on('error', fail).on('close', () => fail(new Error('the connection to Redis was closed')));
    this.pending = 1;
    // Every fourth attempt dials patiently, in case the way has become slow. Each later step has the usual time.
    this.patience = this.handshake === undefined || this.failures % 4 === 3 ? SLOW_DIAL : REQUEST_TTL;
    this.schedule(start + this.patience);
    const progress = (): void => {
      if (this.#socket !== socket) return;
      this.patience = Math.min(this.patience, REQUEST_TTL);
      this.schedule((this.heardAt = performance.now()) + this.patience);
    };
    try {
      await socket.once('connect', progress).connect().then(progress);
      await this.owner.greet(socket);
    } catch (error) {
      return fail(error as Error);
    }
    if (this.#socket !== socket) return;
    this.handshake = Math.min(this.handshake ?? Infinity, performance.now() - start);
    this.client = socket;
    this.failures = 0;
    this.heard(socket);
    this.owner.up?.();
  }
}
