import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import type { Redis } from 'ioredis';
import { LockUsageError } from '../../../core/api/errors.js';
import { now, systemClock, type Timeout } from '../../../core/runtime/clock.js';
import { detached } from '../../../core/runtime/detached.js';
import { REQUEST_TTL } from '../../../core/store/lock-store.js';
import { REAUTHENTICATE, REAUTHENTICATE_RETRY, RECONNECT, REDIAL, REFUSED_RECONNECT } from '../../../core/store/timing.js';
import { Dial, type Target } from './dial.js';
import { CredentialsError, sanitized, TransientError } from './redis-error.js';

interface LinkOwner<Greeting> {
  /** Where to connect now, if that is known. */
  target(): Target | undefined;
  /** Runs on each new socket before anything else may use it. Several sockets may be greeted at once. */
  greet?(client: Redis): Promise<Greeting>;
  up?(greeting: Greeting, dialledAt: number): void;
  down?(error: Error): void;
  warn?(message: string): void;
  /** A subscriber cannot send AUTH, so it renews its password with a new socket, and then closes the old one. */
  readonly subscribes?: boolean;
}

/**
 * A connection that replaces its socket when that fails or falls silent. An attempt that hangs is not given up, since
 * the way may only be slow, but it gets a rival: the address may lead elsewhere by now.
 */
export class Link<Greeting = unknown> {
  /** The client, while it is usable. */
  client: Redis | undefined;
  /** Why it is not. */
  error: Error = new TransientError('Redis has not answered yet');
  /** The attempts under way, or the one that has won. */
  private readonly dials = new Set<Dial>();
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Infinity;
  private renewal: Timeout | undefined;
  private closed = false;
  private failures = 0;
  private pending = 0;
  private heardAt = 0;
  private dialledAt = 0;
  private suspectedAt = 0;
  private patience = REQUEST_TTL;
  private handshake: number | undefined;

  constructor(private readonly owner: LinkOwner<Greeting>) {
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

  /** A lease is running out: bear silence for no longer than `reply`, and dial again after `connect`. */
  hurry(reply: number, connect: number): void {
    const least = 3 * (this.handshake ?? reply);
    if (!this.client) return this.schedule(this.dialledAt + Math.max(connect, least));
    this.patience = Math.min(this.patience, Math.max(reply, least));
    this.schedule(this.heardAt + this.patience);
  }

  /** Abandons the socket and every attempt, and connects again. */
  drop(cause: Error): void {
    this.abortAll();
    this.renewal?.cancel();
    this.client = undefined;
    this.fail(sanitized(cause));
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
    this.drop(new Error('the connection is closed'));
  }

  private abortAll(except?: Dial): void {
    for (const dial of this.dials) if (dial !== except && this.dials.delete(dial)) dial.abort();
  }

  private fail(error: Error): void {
    this.error = error;
    if (this.closed) return;
    const longest = error instanceof CredentialsError ? REFUSED_RECONNECT : RECONNECT;
    const delay = error instanceof LockUsageError ? REFUSED_RECONNECT : Math.min(2 * 2 ** this.failures, longest);
    this.failures++;
    this.timerAt = Infinity;
    this.schedule(performance.now() + delay * (1 + Math.random() / 3));
    this.owner.down?.(error);
  }

  private schedule(time: number): void {
    if (time >= this.timerAt || this.closed) return;
    this.timerAt = time;
    clearTimeout(this.timer);
    this.timer = detached(() => setTimeout(() => this.look(), Math.max(time - performance.now(), 1)));
  }

  private look(): void {
    this.timerAt = Infinity;
    if (!this.client) return void this.connect();
    if (this.pending === 0) return;
    const time = performance.now();
    const deadline = this.heardAt + this.patience;
    if (time < deadline) return this.schedule(deadline);
    // After a stall the reply may be in the socket already, so I/O gets a whole turn before the verdict.
    if (this.suspectedAt > this.heardAt) return this.drop(new Error(`Redis gave no answer for ${Math.round(this.patience)} ms`));
    this.suspectedAt = time;
    this.schedule(time);
  }

  private async connect(): Promise<void> {
    const { owner } = this;
    const target = owner.target();
    const start = (this.dialledAt = performance.now());
    this.schedule(start + (target ? REDIAL : RECONNECT / 10));
    if (!target) return;
    const dialledAt = now();
    const dial = new Dial(target);
    this.dials.add(dial);
    const opened = await dial.open(async (client) => ({ client, greeting: await owner.greet?.(client) })).catch((error: Error) => error);
    if (!this.dials.has(dial)) return;
    if (opened instanceof Error) {
      this.dials.delete(dial);
      return this.fail(opened);
    }
    this.abortAll(dial);
    dial.onEnd = (error) => void (this.dials.has(dial) && this.drop(error));
    this.handshake = Math.min(this.handshake ?? Infinity, performance.now() - start);
    this.client = opened.client;
    this.failures = this.pending = 0;
    this.patience = REQUEST_TTL;
    this.renewAfter(REAUTHENTICATE, dial);
    owner.up?.(opened.greeting as Greeting, dialledAt);
  }

  private renewAfter(ms: number, dial: Dial): void {
    this.renewal?.cancel();
    if (!dial.expires) return;
    this.renewal = systemClock.setTimeout(() => void this.renew(dial, ms === REAUTHENTICATE_RETRY), ms);
    this.renewal.unref();
  }

  /** Services end a connection whose token has expired. A failure here keeps the socket, which may have hours left. */
  private async renew(dial: Dial, repeated: boolean): Promise<void> {
    const { owner } = this;
    const error = await (owner.subscribes ? this.connect() : dial.reauthenticate()).catch(sanitized);
    if (!this.dials.has(dial)) return;
    if (error && !repeated) owner.warn?.(`The connection to Redis could not log in again, and keeps trying: ${error.message}`);
    this.renewAfter(error || owner.subscribes ? REAUTHENTICATE_RETRY : REAUTHENTICATE, dial);
  }
}
