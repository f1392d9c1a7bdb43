import { now } from '../runtime/clock.js';
import { validFor, type Lease } from '../lease/lease.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import { PLACE_TTL, REQUEST_TTL, type AcquireRequest, type AcquireAnswer, type Busy, type Kind } from '../store/lock-store.js';
import { release, type EndedClaim } from '../lease/release.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Timer } from '../runtime/timer-heap.js';

/** The poll behind the wake-ups. It also keeps the place in the store's queue. */
const POLL = 150;
const RETRY = 100;

/** A request that has been out for this long says more about the store than the answer before it. */
const SILENCE = 1000;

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
  readonly turnEndsAt: number | undefined;
  ttl = 0;
  minHold = 0;
  token = 0;
  queue = false;
  rivalLease = 0;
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
    private readonly runtime: Runtime,
    private readonly owner: PendingClaimOwner,
    readonly kind: Kind,
    readonly since: number,
    /** A permit to take over within its turn: asking again under its id draws a new token without queueing. */
    permit?: Lease,
  ) {
    this.key = owner.key;
    this.id = permit?.id ?? runtime.nextId();
    this.turnEndsAt = permit?.turnEndsAt;
    this.expiresAt = permit?.expiresAt ?? 0;
    this.strayUntil = permit?.strayUntil ?? 0;
  }

  /** Asks the store now, or straight after the request that is out. */
  onTimer(time: number): void {
    const options = this.owner.nextOptions;
    this.woken = this.inFlight;
    if (this.inFlight || !options) return;
    this.runtime.backgroundTimers.cancel(this);
    this.ttl = options.ttl;
    this.minHold = options.minHold;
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

  /** Sets the next attempt, for a claim that is still wanted after an answer. */
  scheduleAttempt(time: number): void {
    if (!this.last || this.woken || (!this.queue && !(this.last instanceof Error))) this.onTimer(time);
    else this.runtime.backgroundTimers.set(this, time + (this.last instanceof Error ? RETRY : POLL));
  }

  private receive(received: AcquireAnswer): void {
    const time = now();
    let answer = received;
    this.inFlight = false;
    this.last = undefined;
    if (answer.status === 'granted' && time >= this.sentAt + validFor(this.ttl)) {
      answer = { status: 'failed', sent: true, error: new Error('the grant arrived after its lease had run out') };
    }
    if (answer.status === 'busy') {
      this.last = answer;
      this.waited = true;
      this.rivalLease = Math.max(this.rivalLease, answer.expiresIn);
      if (this.queue || answer.queued || this.expiresAt > 0) this.expiresAt = time + PLACE_TTL;
    } else if (answer.status === 'granted') {
      this.token = answer.token;
      this.expiresAt = time + Math.max(this.ttl, this.minHold);
    } else if (answer.status === 'failed') {
      this.last = answer.error;
      if (answer.sent) {
        this.strayUntil = time + REQUEST_TTL;
        this.expiresAt = this.strayUntil + Math.max(this.ttl, this.minHold);
      }
    }
    this.owner.answered(this, answer, time);
  }
}
