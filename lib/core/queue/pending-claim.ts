import type { ResolvedOptions } from '../api/lock-options.js';
import type { LockRuntime } from '../instance/lock-runtime.js';
import type { Lease } from '../lease/lease.js';
import { release, type EndedClaim } from '../lease/release.js';
import type { Timer } from '../runtime/timer-heap.js';
import type { AcquireAnswer, AcquireRequest, Busy, Kind } from '../store/lock-store.js';
import { PLACE_TTL, POLL, REQUEST_TTL, RETRY, SILENCE, validFor } from '../store/timing.js';

export interface PendingClaimOwner {
  readonly key: string;
  /** The options of the caller who is next. */
  readonly nextOptions: ResolvedOptions | undefined;
  answered(claim: PendingClaim, answer: AcquireAnswer, time: number): void;
}

/**
 * This process's place in the store's queue for a key. It belongs to no one caller, so callers can time out
 * without the process losing its place. It has at most one request out at a time.
 */
export class PendingClaim implements AcquireRequest, EndedClaim, Timer {
  readonly key: string;
  readonly id: number;
  readonly keepUntil = 0;
  readonly turnStartedAt: number | undefined;
  ttl = 0;
  minHold = 0;
  leaseMs = 0;
  token = 0;
  queue = false;
  sentAt = 0;
  expiresAt: number;
  strayUntil: number;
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
    readonly since: number,
    /** A permit to take over within its turn: asking again under its id draws a new token without queueing. */
    permit?: Lease,
  ) {
    this.key = owner.key;
    this.id = permit?.id ?? runtime.nextId();
    this.turnStartedAt = permit?.turnStartedAt;
    this.expiresAt = permit?.expiresAt ?? 0;
    this.strayUntil = permit?.strayUntil ?? 0;
  }

  /** Whether it takes over a permit from a local caller. */
  get inherits(): boolean {
    return this.turnStartedAt !== undefined;
  }

  onTimer(time: number): void {
    this.attempt(time);
  }

  /** Asks the store now, or straight after the request that is out. */
  attempt(time: number): void {
    const options = this.owner.nextOptions;
    this.woken = this.inFlight;
    if (this.inFlight || !options) return;
    this.runtime.backgroundTimers.cancel(this);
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
    else this.runtime.backgroundTimers.set(this, time + (this.last instanceof Error ? RETRY : POLL));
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
      if (this.queue || answer.queued || this.expiresAt > 0) this.expiresAt = time + PLACE_TTL;
    } else if (answer.status === 'granted') {
      this.token = answer.token;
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
