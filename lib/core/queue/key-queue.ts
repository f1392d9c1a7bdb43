import { now } from '../runtime/clock.js';
import { LockUsageError } from '../api/errors.js';
import { HELD_HERE, Hold } from '../reentrancy/hold.js';
import { Lease, type LeaseOwner } from '../lease/lease.js';
import { List } from '../runtime/list.js';
import { sameLease, type ResolvedOptions } from '../api/lock-options.js';
import { admits, limitConflict, type AcquireAnswer, type Busy } from '../store/lock-store.js';
import type { Runtime } from '../runtime/runtime.js';
import { PendingClaim, type PendingClaimOwner } from './pending-claim.js';
import { canPass, passOn, TURN } from '../lease/turn.js';
import { queueFullError, Waiter, type WaitQueue, type LockRequest } from './waiter.js';

/** The most shared claims that one process makes on one key at a time. */
const MAX_CLAIMS = 64;

/** One key in one process: its callers in arrival order, its places in the store's queue, and its leases. */
export class KeyQueue implements WaitQueue<Hold>, PendingClaimOwner, LeaseOwner {
  readonly waiters = new List<Waiter<Hold>>();
  readonly leases = new List<Lease>();
  private claims: PendingClaim[] = [];
  /** How many shared claims to make at a time. One place in the store's queue is enough while the key is busy. */
  private width = MAX_CLAIMS;
  private overdue: Set<Waiter<Hold>> | undefined;
  /** Callers' code runs during a change, and may cause another. Only the outermost brings the claims up to date. */
  private changing = 0;

  constructor(
    private readonly runtime: Runtime,
    readonly key: string,
    private readonly onIdle: (queue: KeyQueue) => void,
  ) {}

  get closing(): boolean {
    return this.runtime.draining;
  }

  get nextOptions(): ResolvedOptions | undefined {
    return this.waiters.first?.options;
  }

  join(request: LockRequest<Hold>, time: number): Waiter<Hold> | undefined {
    const { key } = this;
    const conflict = limitConflict(request.options.kind, this.leases.first?.kind ?? this.nextOptions?.kind);
    const error = conflict ? new LockUsageError(conflict, { key }) : queueFullError(key, this.waiters.size);
    if (error) return void request.reject(error);
    const waiter = new Waiter(this.runtime, this, request);
    this.changing++;
    this.waiters.push(waiter);
    waiter.onTimer(time);
    this.changed(time);
    return waiter;
  }

  remove(waiter: Waiter<Hold>): void {
    this.waiters.remove(waiter);
    this.overdue?.delete(waiter);
    if (this.changing > 0) return;
    this.changing++;
    this.changed(now());
  }

  markOverdue(waiter: Waiter<Hold>): void {
    (this.overdue ??= new Set()).add(waiter);
  }

  blockedBy(time: number): Busy | Error | undefined {
    if (this.blockedHere()) return HELD_HERE;
    const [claim] = this.claims;
    return claim?.kind === this.nextOptions?.kind ? claim?.blockedBy(time) : undefined;
  }

  answered(claim: PendingClaim, answer: AcquireAnswer, time: number): void {
    const waiter = this.waiters.first;
    this.changing++;
    const isPermit = claim.turnEndsAt !== undefined;
    if (answer.status === 'busy') this.width = 1;
    if (answer.status === 'granted' && !claim.waited && !isPermit) this.width = Math.min(4 * this.width, MAX_CLAIMS);
    if (answer.status === 'granted' && waiter && sameLease(claim, waiter.options)) {
      this.claims.splice(this.claims.indexOf(claim), 1);
      const lease = new Lease(this.runtime, this, claim, waiter.options, claim.turnEndsAt ?? time + TURN);
      this.leases.push(lease);
      waiter.grant(new Hold(lease));
    } else if (answer.status === 'busy' && isPermit) {
      // The permit was revoked as it was passed on, and only a release frees it.
      this.claims.splice(this.claims.indexOf(claim), 1);
      claim.cancel(time);
    } else if (answer.status === 'refused' && waiter?.options.kind === claim.kind) {
      waiter.abort(new LockUsageError(answer.reason, { key: this.key }));
    }
    this.changed(time);
  }

  pass(lease: Lease, time: number): boolean {
    const waiter = this.waiters.first;
    if (!waiter || !canPass(lease, waiter.options, time)) return false;
    this.changing++;
    if (lease.kind === 'write') {
      passOn(lease, this.waiters.size, time);
      waiter.grant(new Hold(lease));
    } else {
      // A permit's other holders draw tokens too, so the next one has to come from the store.
      lease.detach();
      this.leases.remove(lease);
      const claim = new PendingClaim(this.runtime, this, lease.kind, time, lease);
      this.claims.unshift(claim);
      claim.onTimer(time);
    }
    this.changed(time);
    return true;
  }

  vacated(lease: Lease, time: number): void {
    this.changing++;
    this.leases.remove(lease);
    this.changed(time);
  }

  /** Makes one claim, or every claim, ask the store again. */
  wake(time: number, id?: number): void {
    const claim = this.claims.find((one) => one.id === id);
    if (claim) return claim.onTimer(time);
    if (id === undefined) return [...this.claims, ...this.leases.toArray()].forEach((claim) => claim.onTimer(time));
    let lease = this.leases.first;
    while (lease && lease.id !== id) lease = lease.next;
    lease?.onTimer(time);
  }

  private blockedHere(): boolean {
    const options = this.nextOptions;
    return options !== undefined && !admits(options.kind, this.leases.first?.kind, this.leases.size);
  }

  private changed(time: number): void {
    if (this.changing === 1) {
      if (this.overdue) this.dismissOverdue(this.overdue, time);
      this.matchClaims(time);
      if (this.waiters.size + this.leases.size + this.claims.length === 0) this.onIdle(this);
    }
    this.changing--;
  }

  private dismissOverdue(overdue: Set<Waiter<Hold>>, time: number): void {
    for (const waiter of overdue) {
      // Once the head has left, what stood in its way need not stand in the way of the next.
      const blocker = this.blockedBy(time);
      if (!blocker || blocker instanceof Error) return;
      waiter.onTimer(time);
    }
  }

  /** Keeps one claim for each caller who could enter next. One with a request out stays until it is answered. */
  private matchClaims(time: number): void {
    const kind = this.nextOptions?.kind;
    let missing = this.claims.some((claim) => claim.inFlight && claim.kind !== kind) ? 0 : this.claimsWanted();
    if (this.claims.length > 0) {
      this.claims = this.claims.filter((claim) => {
        const wanted = claim.kind === kind && missing-- > 0;
        if (claim.inFlight) return true;
        if (!wanted) claim.cancel(time);
        else if (claim.heapIndex < 0) claim.scheduleAttempt(time);
        return wanted;
      });
    }
    for (; missing > 0; missing--) {
      const claim = new PendingClaim(this.runtime, this, kind!, time);
      this.claims.push(claim);
      claim.onTimer(time);
    }
  }

  private claimsWanted(): number {
    const options = this.nextOptions;
    if (!options || this.blockedHere()) return 0;
    if (options.kind === 'write') return 1;
    const width = this.claims.reduce((sum, claim) => sum + Number(claim.turnEndsAt !== undefined), this.width);
    const room = Math.min(options.kind === 'read' ? Infinity : options.kind - this.leases.size, width);
    let count = 0;
    for (let next = this.waiters.first; next && count < room && sameLease(options, next.options); next = next.next) count++;
    return count;
  }
}
