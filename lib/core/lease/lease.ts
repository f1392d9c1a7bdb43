import { now } from '../runtime/clock.js';
import { LockLostError, LockUnavailableError } from '../api/errors.js';
import { List, type Linked } from '../runtime/list.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import type { Kind, LeaseAnswer } from '../store/lock-store.js';
import { isDenied, release, type EndedClaim } from './release.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Timer } from '../runtime/timer-heap.js';
import type { Turn } from './turn.js';

/** How long a lease can be trusted from when its request was sent: less 1% for drift, and a margin for late timers. */
export function validFor(ttl: number): number {
  return ttl * 0.99 - Math.min(ttl / 20, 25);
}

/** Milliseconds that telling one holder may take. A process with many gives up early enough to tell them all. */
const LOSS_COST = 0.05;

/** With a `turn`, the caller is to return when that says so. */
export type Ended = (loss: LockLostError | undefined, turn?: Turn) => void;

export interface LeaseUser extends Linked<LeaseUser> {
  lose(error: LockLostError): void;
}

export interface LeaseOwner {
  /** Offers the lease to the next local caller, and says whether one took it. */
  pass(lease: Lease, time: number): boolean;
  vacated(lease: Lease, time: number): void;
}

const REASONS = {
  expired: 'its lease ran out',
  gone: 'Redis no longer has it',
  revoked: 'it was released by force',
};

/** A grant from the store, with its watchdog. Once lost it is never revived. */
export class Lease implements EndedClaim, Timer, Linked<Lease> {
  previous: Lease | undefined;
  next: Lease | undefined;
  dueAt = 0;
  heapIndex = -1;
  readonly key: string;
  readonly id: number;
  readonly kind: Kind;
  readonly firstToken: number;
  readonly strayUntil: number;
  readonly users = new List<LeaseUser>();
  renews: boolean;
  token: number;
  ttl: number;
  expiresAt = 0;
  keepUntil = 0;
  /** Set while callers who pass the lease on wait for the end of the turn. */
  turn: Turn | undefined;
  private validUntil = 0;
  private lost: LockLostError | undefined;
  private ended = false;
  private renewing = false;
  private woken = false;
  private failure: Error | undefined;
  /** Ends the wait for the store's answer to a doubt, since a lease can run out before that comes. */
  private endDoubt: (() => void) | undefined;
  private doubted: Promise<void> | undefined;

  constructor(
    readonly runtime: Runtime,
    private readonly owner: LeaseOwner,
    grant: EndedClaim & { readonly sentAt: number },
    options: ResolvedOptions,
    readonly turnEndsAt: number,
  ) {
    this.key = grant.key;
    this.id = grant.id;
    this.kind = grant.kind;
    this.token = this.firstToken = grant.token;
    this.strayUntil = grant.strayUntil;
    this.ttl = options.ttl;
    this.renews = options.renew;
    this.confirm(grant.sentAt, this.ttl);
  }

  /** The loss, if any. It reads the clock, because after a stall the caller runs before the overdue timer. */
  loss(time: number): LockLostError | undefined {
    if (time >= this.validUntil) this.lose(REASONS.expired);
    return this.lost;
  }

  /** While the store cannot vouch for the lease, a promise of its answer. Ask again once that has resolved. */
  doubt(time: number): Promise<void> | undefined {
    if (this.ended || this.lost) return undefined;
    if (this.doubted) return this.doubted;
    const answer = this.runtime.connection.doubt(this, time);
    return answer && this.awaitAnswer(answer);
  }

  /** Renews the lease. A fixed one is only asserted for the time that it has left. */
  onTimer(time: number): void {
    if (this.loss(time) || this.ended) return;
    this.runtime.backgroundTimers.set(this, this.validUntil);
    this.woken = this.renewing;
    if (this.renewing) return;
    this.renewing = true;
    // Read now: an `extend` may change it before the answer, and only what this request asked for can be trusted.
    const { ttl } = this;
    // Never less than this process still counts on, in case the store has lost it.
    const ms = Math.max(this.renews ? ttl : 0, Math.ceil(this.expiresAt - time));
    this.runtime.connection.renew(this, ms, (answer) => {
      this.renewing = false;
      if (!this.survives(answer)) return;
      if (answer.status === 'failed') return this.retryAfter(answer.error);
      this.failure = undefined;
      if (this.renews) this.confirm(time, ttl);
      if (this.woken) this.onTimer(now());
    });
  }

  extend(ttl: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const sentAt = now();
      this.runtime.longestLease = Math.max(this.runtime.longestLease, ttl);
      this.runtime.connection.renew(this, ttl, (answer) => {
        if (!this.survives(answer)) return this.lost ? reject(this.lost) : resolve();
        if (answer.status === 'failed') {
          const { error: cause } = answer;
          return reject(new LockUnavailableError(`was not extended: ${cause.message}`, { key: this.key, cause }));
        }
        this.ttl = ttl;
        this.confirm(sentAt, ttl);
        resolve();
      });
    });
  }

  stopRenewing(): void {
    this.renews = false;
    if (!this.ended) this.runtime.backgroundTimers.set(this, this.validUntil);
  }

  /** Ends the holder's use. `done` may be called at once. */
  finish(time: number, done: Ended): void {
    if (this.loss(time)) return done(this.lost);
    if (!this.doubt(time) && this.owner.pass(this, time)) return done(undefined, this.turn);
    this.end(time, (answer) => {
      this.turn?.onTimer();
      if (answer.status === 'failed') {
        const { key, runtime } = this;
        const next = isDenied(answer) ? '' : ', trying again';
        runtime.logger.warn(`Lock ${JSON.stringify(key)} was not released${next}: ${answer.error.message}`);
      }
      // Past the lease, a missing key only means that the release was slow: the work had ended in time.
      done(answer.status === 'gone' && now() < this.validUntil ? this.lossError(REASONS.gone) : undefined);
    });
  }

  /** Ends the lease here but not in the store, where its claim goes on. */
  detach(): void {
    this.ended = true;
    this.endDoubt?.();
    this.runtime.backgroundTimers.cancel(this);
  }

  /** Tells every user first, and only then lets anyone else in. */
  lose(reason: string): void {
    if (this.ended || this.lost) return;
    const error = (this.lost = this.lossError(reason));
    for (const user of this.users.toArray()) user.lose(error);
    this.turn?.onTimer();
    this.end(now());
  }

  private awaitAnswer(answer: Promise<void>): Promise<void> {
    return (this.doubted = new Promise((resolve) => {
      this.endDoubt = () => {
        this.doubted = this.endDoubt = undefined;
        resolve();
      };
      answer.then(this.endDoubt, this.endDoubt);
    }));
  }

  private survives({ status }: LeaseAnswer): boolean {
    if (status === 'gone' || status === 'revoked') this.lose(REASONS[status]);
    return !this.loss(now()) && !this.ended;
  }

  private confirm(sentAt: number, ms: number): void {
    this.expiresAt = Math.max(this.expiresAt, sentAt + ms);
    const { backgroundTimers } = this.runtime;
    const crowd = Math.min(backgroundTimers.size * LOSS_COST, ms / 8);
    this.validUntil = Math.max(this.validUntil, sentAt + validFor(ms) - crowd);
    backgroundTimers.set(this, this.renews ? sentAt + ms / 3 : this.validUntil);
  }

  private retryAfter(error: Error): void {
    const { events, backgroundTimers } = this.runtime;
    backgroundTimers.set(this, Math.min(now() + Math.min(this.ttl / 20, 250), this.validUntil));
    const first = !this.failure;
    this.failure = error;
    if (first && events.observed) events.emit({ type: 'renewal-failed', key: this.key, error });
  }

  private end(time: number, done?: (answer: LeaseAnswer) => void): void {
    this.detach();
    release(this.runtime, this, time, done);
    this.owner.vacated(this, time);
  }

  private lossError(reason: string): LockLostError {
    return new LockLostError(`was lost: ${reason}`, { key: this.key, cause: this.failure });
  }
}
