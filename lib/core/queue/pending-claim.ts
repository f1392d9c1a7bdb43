import type { ResolvedOptions } from '../api/lock-options.js';
import type { LockRuntime } from '../instance/lock-runtime.js';
import { release, type EndedClaim } from '../lease/release.js';
import type { Linked } from '../runtime/list.js';
import type { Timer } from '../runtime/timer-heap.js';
import type { AcquireAnswer, AcquireRequest, Busy, Kind } from '../store/lock-store.js';
import { PLACE_TTL, POLL, REQUEST_TTL, RETRY, SILENCE, validFor } from '../store/timing.js';

export interface PendingClaimOwner {
  readonly key: string;
  /** The options of the caller who is next. */
  readonly nextOptions: ResolvedOptions | undefined;
  /** Whether a lease is likely to pass from one local caller to another. */
  readonly expectsPasses: boolean;
  answered(claim: PendingClaim, answer: AcquireAnswer, time: number): void;
}

/**
 * This process's place in the store's queue for a key. It belongs to no one caller, so callers can time out
 * without the process losing its place. It has at most one request out at a time.
 */
export class PendingClaim implements AcquireRequest, EndedClaim, Timer, Linked<PendingClaim> {
  previous: PendingClaim | undefined;
  next: PendingClaim | undefined;
  readonly key: string;
  readonly id: number;
  readonly keepUntil = 0;
  label: string | undefined;
  /** How many tokens above its own the grant may use. */
  spares = 0;
  ttl = 0;
  minHold = 0;
  leaseMs = 0;
  token = 0;
  queue = false;
  sentAt = 0;
  expiresAt = 0;
  strayUntil = 0;
  inFlight = false;
  /** Whether it has ever been told busy. */
  waited = false;
  dueAt = 0;
  heapIndex = -1;
  private woken = false;
  private last: Busy | Error | undefined;

  constructor(
    private readonly runtime: LockRuntime,
    private readonly owner: PendingClaimOwner,
    readonly kind: Kind,
    readonly permits: number,
    readonly since: number,
  ) {
    this.key = owner.key;
    this.id = runtime.nextId();
  }

  get wantsSpares(): boolean {
    return typeof this.kind === 'number' && this.owner.expectsPasses;
  }

  /** Whether it is a place in the queue for a caller with these options. */
  serves(options: ResolvedOptions | undefined): boolean {
    return this.kind === options?.kind && this.permits === options.permits;
  }

  onTimer(time: number): void {
    this.attempt(time);
  }

  /** Asks the store now, or as soon as no request is out and a caller waits. */
  attempt(time: number): void {
    const options = this.owner.nextOptions;
    this.runtime.backgroundTimers.cancel(this);
    this.woken = this.inFlight || !options;
    if (this.inFlight || !options) return;
    this.label = options.label;
    this.ttl = options.ttl;
    this.minHold = options.minHold;
    this.leaseMs = Math.max(options.ttl, options.minHold);
    this.queue ||= options.wait > 0;
    this.sentAt = time;
    this.inFlight = true;
    this.runtime.connection.acquire(this, (answer) => this.receive(answer));
  }

  blockedBy(time: number): Busy | Error | undefined {
    if (!this.inFlight || time - this.sentAt < SILENCE || this.last instanceof Error) return this.last;
    return new Error('Redis does not answer');
  }

  /** Gives up the place, and any grant that nobody took. Only when no request is out. */
  cancel(time: number): void {
    this.runtime.backgroundTimers.cancel(this);
    if (this.expiresAt > 0) release(this.runtime, this, time);
  }

  /** Sets the next attempt unless one is set, for a claim that is still wanted after an answer. */
  scheduleAttempt(time: number): void {
    if (this.heapIndex >= 0) return;
    if (!this.last || this.woken || (!this.queue && !(this.last instanceof Error))) this.attempt(time);
    else this.runtime.backgroundTimers.set(this, time + (this.last instanceof Error ? RETRY : POLL + (this.last.rest ?? 0)));
  }

  private receive(received: AcquireAnswer): void {
    const time = this.runtime.clock.now();
    let answer = received;
    this.inFlight = false;
    this.last = undefined;
    if (answer.status === 'granted' && time >= this.sentAt + validFor(this.ttl)) {
      answer = { status: 'failed', sent: true, error: new Error('the grant arrived after its lease had run out') };
    }
    if (answer.status === 'busy') {
      this.last = answer;
      this.waited = true;
      if ((this.queue && !answer.cooling) || answer.queued || this.expiresAt > 0) this.expiresAt = time + PLACE_TTL;
    } else if (answer.status === 'granted') {
      this.token = answer.token;
      this.spares = answer.spares ?? 0;
      this.expiresAt = time + this.leaseMs;
    } else if (answer.status === 'failed') {
      this.last = answer.error;
      if (answer.sent) {
        this.strayUntil = time + REQUEST_TTL;
        this.expiresAt = this.strayUntil + this.leaseMs;
      }
    }
    this.owner.answered(this, answer, time);
  }
}
