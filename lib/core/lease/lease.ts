import { LockLostError, LockUnavailableError } from '../api/errors.js';
import { sameLease, type ResolvedOptions } from '../api/lock-options.js';
import type { LockRuntime } from '../instance/lock-runtime.js';
import { List, type Linked } from '../runtime/list.js';
import type { Timer } from '../runtime/timer-heap.js';
import { TOKENS_PER_GRANT, type Busy, type Kind, type LeaseAnswer } from '../store/lock-store.js';
import { renewalInterval, renewalRetry, SHOW_TOKEN, TURN, validFor } from '../store/timing.js';
import { release, warnOfFailure, type EndedClaim } from './release.js';
import { Turn } from './turn.js';

/** With a `turn`, the caller is to return when that says so. */
export type Ended = (loss: LockLostError | undefined, turn?: Turn) => void;

export interface LeaseUser extends Linked<LeaseUser> {
  lose(error: LockLostError): void;
}

/** A claim that the store has granted. */
export interface Grant extends EndedClaim {
  readonly sentAt: number;
  /** For a permit: how many tokens above its own it may use. */
  readonly spares: number;
  /** Whether others are known to want the key. */
  readonly waited: boolean;
}

export interface LeaseOwner {
  /** Whether a caller has shown that it loops. */
  readonly loops: boolean;
  /** Offers the lease to the local callers, and says whether it is kept for one. */
  pass(lease: Lease, time: number): boolean;
  vacated(lease: Lease, time: number): void;
}

const REASONS = { expired: 'its lease ran out', gone: 'Redis no longer has it', revoked: 'it was released by force' };

/** A grant from the store, with its watchdog. Only its own methods change it, and once lost it is never revived. */
export class Lease implements EndedClaim, Timer, Linked<Lease> {
  previous: Lease | undefined;
  next: Lease | undefined;
  dueAt = 0;
  heapIndex = -1;
  readonly key: string;
  readonly id: number;
  readonly kind: Kind;
  readonly permits: number;
  readonly firstToken: number;
  readonly contended: boolean;
  readonly strayUntil: number;
  /** A grant's `minHold` is spent on its first holder, so the lease has none to offer the next. */
  readonly minHold = 0;
  label: string | undefined;
  cooling = false;
  token: number;
  ttl: number;
  expiresAt = 0;
  keepUntil = 0;
  private readonly users = new List<LeaseUser>();
  private readonly lastToken: number;
  private renews: boolean;
  private cooldown = 0;
  private turn: Turn | undefined;
  private validUntil = 0;
  private lost: LockLostError | undefined;
  private ended = false;
  private renewing = false;
  private woken = false;
  private failure: Error | undefined;
  private doubted: Promise<void> | undefined;
  /** Ends the wait for the store's answer to a doubt, since a lease can run out before that comes. */
  private endDoubt: (() => void) | undefined;

  constructor(
    readonly runtime: LockRuntime,
    private readonly owner: LeaseOwner,
    grant: Grant,
    options: ResolvedOptions,
    readonly turnStartedAt: number,
  ) {
    this.key = grant.key;
    this.id = grant.id;
    this.kind = grant.kind;
    this.token = this.firstToken = grant.token;
    this.strayUntil = grant.strayUntil;
    this.ttl = grant.ttl;
    this.permits = grant.permits;
    this.contended = grant.waited;
    this.lastToken = grant.token + (grant.kind === 'write' ? TOKENS_PER_GRANT : grant.spares);
    this.label = options.label;
    this.renews = options.renew;
    this.confirm(grant.sentAt, this.ttl);
  }

  get firstUser(): LeaseUser | undefined {
    return this.users.first;
  }

  /** The loss that has been noticed so far. Only `loss` can tell that there is none. */
  get knownLoss(): LockLostError | undefined {
    return this.lost;
  }

  addUser(user: LeaseUser): void {
    this.users.push(user);
  }

  removeUser(user: LeaseUser): void {
    this.users.remove(user);
  }

  /** Keeps the key taken until then, even if it is released earlier. */
  keepAtLeastUntil(time: number): void {
    this.keepUntil = Math.max(this.keepUntil, time);
  }

  /** From its release on, the key refuses everyone for this long. */
  coolDown(ms: number): void {
    this.cooldown = Math.max(this.cooldown, ms);
  }

  /** The lease as a caller sees it whom it keeps out. */
  asBlocker(expiresIn: number): Busy {
    return { status: 'busy', holder: this.runtime.name, label: this.label, cooling: this.cooling, expiresIn };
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

  onTimer(time: number): void {
    this.renew(time);
  }

  /** Renews now, or straight after the renewal that is out. A fixed lease is asserted for the time that it has left. */
  renew(time: number): void {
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
      if (this.woken) this.renew(this.runtime.clock.now());
    });
  }

  extend(ttl: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const sentAt = this.runtime.clock.now();
      const { key, id, kind, permits, label, token } = this;
      // The store learns the new `ttl` now, since that raises the default `heartbeatTimeout`.
      const claim = { key, id, kind, permits, label, token, ttl: Math.max(ttl, this.ttl) };
      this.runtime.connection.renew(claim, ttl, (answer) => {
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

  /** Whether its turn is still on, and it has a token for another caller. */
  hasTurn(time: number): boolean {
    const endsAt = this.turn?.endsAt ?? this.turnStartedAt + TURN;
    return time < endsAt && this.keepUntil <= time && this.token < this.lastToken && !this.ended;
  }

  /** Whether a caller with these options can take the lease over as it is. */
  canPass(options: ResolvedOptions, time: number): boolean {
    return this.hasTurn(time) && sameLease(this, options) && options.renew === this.renews;
  }

  /** Draws a new token for the first of this many waiters. */
  passOn({ label }: ResolvedOptions, waiting: number, time: number): void {
    const { backgroundTimers, deadlines } = this.runtime;
    this.label = label;
    if (this.token++ === this.firstToken) backgroundTimers.set(this, Math.min(this.dueAt, time + SHOW_TOKEN));
    // Other permits keep a semaphore's queue moving, so its callers are never held back.
    if (this.kind === 'write') (this.turn ??= new Turn(deadlines, this.turnStartedAt, this.owner.loops)).passed(waiting, time);
  }

  /** Ends the holder's use: the lease passes to a local caller, or is released. `done` may be called at once. */
  finish(time: number, done: Ended): void {
    const inDoubt = this.doubt(time) !== undefined;
    if (this.loss(time)) return done(this.lost);
    if (this.cooldown > 0) {
      this.cooling = true;
      this.keepAtLeastUntil(time + this.cooldown);
    } else if (!inDoubt && this.owner.pass(this, time)) return done(undefined, this.turn);
    this.giveBack(time, done);
  }

  /** Releases a lease that nobody uses. */
  giveBack(time: number, done?: Ended): void {
    if (this.ended) return;
    this.end(time, (answer) => {
      if (this.contended && done) this.runtime.loopWatch.returned(this.key);
      this.turn?.flush();
      if (answer.status === 'failed') warnOfFailure(this.runtime, this.key, answer);
      // Past the lease, a missing key only means that the release was slow: the work had ended in time.
      const lost = answer.status === 'gone' && this.runtime.clock.now() < this.validUntil;
      done?.(lost ? this.lossError(REASONS.gone) : undefined);
    });
  }

  /** Lets no waiting return of this turn be held back any longer. */
  idle(): void {
    this.turn?.passed(0, this.turnStartedAt);
  }

  /** Ends the lease here but not in the store, where its claim goes on. */
  detach(time: number): void {
    this.stop();
    this.turn?.flush();
    this.owner.vacated(this, time);
  }

  /** Tells every user first, and only then lets anyone else in. */
  lose(reason: string): void {
    if (this.ended || this.lost) return;
    const error = (this.lost = this.lossError(reason));
    for (const user of this.users.toArray()) user.lose(error);
    this.turn?.flush();
    this.end(this.runtime.clock.now());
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
    return !this.loss(this.runtime.clock.now()) && !this.ended;
  }

  /** Trusts what a request that was sent at `sentAt` asked for. */
  private confirm(sentAt: number, ms: number): void {
    const { backgroundTimers } = this.runtime;
    this.expiresAt = Math.max(this.expiresAt, sentAt + ms);
    this.validUntil = Math.max(this.validUntil, sentAt + validFor(ms, backgroundTimers.size));
    backgroundTimers.set(this, this.renews ? Math.floor(sentAt + renewalInterval(ms)) : this.validUntil);
  }

  private retryAfter(error: Error): void {
    const { events, backgroundTimers, clock } = this.runtime;
    backgroundTimers.set(this, Math.min(clock.now() + renewalRetry(this.ttl), this.validUntil));
    const first = !this.failure;
    this.failure = error;
    if (first && events.observed) events.emit({ type: 'renewal-failed', key: this.key, error });
  }

  private stop(): void {
    this.ended = true;
    this.endDoubt?.();
    this.runtime.backgroundTimers.cancel(this);
  }

  private end(time: number, done?: (answer: LeaseAnswer) => void): void {
    this.stop();
    release(this.runtime, this, time, done);
    this.owner.vacated(this, time);
  }

  private lossError(reason: string): LockLostError {
    return new LockLostError(`was lost: ${reason}`, { key: this.key, cause: this.failure });
  }
}
