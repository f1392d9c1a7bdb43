import { LockUsageError } from '../api/errors.js';
import { sameLease, type ResolvedOptions } from '../api/lock-options.js';
import { closingError, type ActiveKey, type LockRuntime } from '../instance/lock-runtime.js';
import { Lease, type LeaseOwner } from '../lease/lease.js';
import { List } from '../runtime/list.js';
import { admits, limitConflict, type AcquireAnswer, type Busy } from '../store/lock-store.js';
import { HELD_HERE, Hold } from './hold.js';
import { PendingClaim, type PendingClaimOwner } from './pending-claim.js';
import { queueFullError, Waiter, type LockRequest, type WaitQueue } from './waiter.js';

/** The most shared claims that one process makes on one key at a time. */
const MAX_CLAIMS = 64;

/**
 * One key in one process: its callers in arrival order, its places in the store's queue, and its leases.
 * Every change ends in `reconcile`, and no user's code runs between the two.
 */
export class KeyQueue implements ActiveKey, WaitQueue<Hold>, PendingClaimOwner, LeaseOwner {
  private readonly waiters = new List<Waiter<Hold>>();
  private readonly leases = new List<Lease>();
  private claims: PendingClaim[] = [];
  /** How many shared claims to make at a time. One place in the store's queue is enough while the key is busy. */
  private width = MAX_CLAIMS;
  private overdue: Set<Waiter<Hold>> | undefined;

  /** The key's queue, if it is in use. */
  static find(runtime: LockRuntime, key: string): KeyQueue | undefined {
    return runtime.activeKey(key) as KeyQueue | undefined;
  }

  /** Queues a request for the key. Returns its waiter, unless it was turned away at the door. */
  static join(runtime: LockRuntime, key: string, request: LockRequest<Hold>, time: number): Waiter<Hold> | undefined {
    const queue: KeyQueue = KeyQueue.find(runtime, key) ?? new KeyQueue(runtime, key);
    return queue.add(request, time);
  }

  private constructor(
    private readonly runtime: LockRuntime,
    readonly key: string,
  ) {
    runtime.addKey(key, this);
  }

  get closing(): boolean {
    return this.runtime.draining;
  }

  get nextOptions(): ResolvedOptions | undefined {
    return this.waiters.first?.options;
  }

  get firstHold(): Hold | undefined {
    return this.leases.first?.firstUser as Hold | undefined;
  }

  remove(waiter: Waiter<Hold>): void {
    this.waiters.remove(waiter);
    this.overdue?.delete(waiter);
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
    if (answer.status === 'granted') {
      if (!claim.waited && !claim.inherits) this.width = Math.min(4 * this.width, MAX_CLAIMS);
      if (waiter && sameLease(claim, waiter.options)) {
        this.claims.splice(this.claims.indexOf(claim), 1);
        const lease = new Lease(this.runtime, this, claim, waiter.options.renew, claim.turnStartedAt ?? time);
        this.leases.push(lease);
        waiter.grant(new Hold(lease));
      }
    } else if (answer.status === 'busy') {
      this.width = 1;
      if (claim.inherits) {
        // The permit was revoked as it was passed on, and only a release frees it.
        this.claims.splice(this.claims.indexOf(claim), 1);
        claim.cancel(time);
      }
    } else if (answer.status === 'refused' && waiter?.options.kind === claim.kind) {
      waiter.reject(new LockUsageError(answer.reason, { key: this.key }));
    }
    this.reconcile(time);
  }

  pass(lease: Lease, time: number): boolean {
    const waiter = this.waiters.first;
    if (!waiter || !lease.canPass(waiter.options, time)) return false;
    if (lease.kind === 'write') {
      lease.passOn(this.waiters.size, time);
      waiter.grant(new Hold(lease));
    } else {
      // A permit's other holders draw tokens too, so the next one has to come from the store.
      lease.detach();
      this.leases.remove(lease);
      const claim = new PendingClaim(this.runtime, this, lease.kind, time, lease);
      this.claims.unshift(claim);
      claim.attempt(time);
    }
    this.reconcile(time);
    return true;
  }

  vacated(lease: Lease, time: number): void {
    this.leases.remove(lease);
    this.reconcile(time);
  }

  /** Brings the claims in line with the waiters, and forgets the key once nothing is left. */
  reconcile(time: number): void {
    if (this.overdue) this.dismissOverdue(this.overdue, time);
    this.matchClaims(time);
    if (this.waiters.size + this.leases.size + this.claims.length === 0) this.runtime.removeKey(this.key, this);
  }

  wake(time: number, id?: number): boolean {
    if (id === undefined) {
      for (const claim of this.claims) claim.attempt(time);
      for (const lease of this.held()) lease.renew(time);
      return true;
    }
    const claim = this.claims.find((one) => one.id === id);
    claim?.attempt(time);
    let lease = claim ? undefined : this.leases.first;
    while (lease && lease.id !== id) lease = lease.next;
    lease?.renew(time);
    return (claim ?? lease) !== undefined;
  }

  held(): Lease[] {
    return this.leases.toArray();
  }

  drain(time: number): void {
    for (const waiter of this.waiters.toArray()) waiter.onTimer(time);
  }

  evict(): void {
    for (const waiter of this.waiters.toArray()) waiter.abort(closingError(this.key));
    for (const lease of this.held()) lease.lose('the app closed while it was held');
  }

  add(request: LockRequest<Hold>, time: number): Waiter<Hold> | undefined {
    const { key } = this;
    const conflict = limitConflict(request.options.kind, this.leases.first?.kind ?? this.nextOptions?.kind);
    const error = conflict ? new LockUsageError(conflict, { key }) : queueFullError(key, this.waiters.size);
    if (error) return void request.reject(error);
    const waiter = new Waiter(this.runtime, this, request);
    this.waiters.push(waiter);
    waiter.checkDeadline(time);
    this.reconcile(time);
    return waiter;
  }

  private blockedHere(): boolean {
    const options = this.nextOptions;
    return options !== undefined && !admits(options.kind, this.leases.first?.kind, this.leases.size);
  }

  private dismissOverdue(overdue: Set<Waiter<Hold>>, time: number): void {
    for (const waiter of overdue) {
      // Once the head has left, what stood in its way need not stand in the way of the next.
      const blocker = this.blockedBy(time);
      if (!blocker || blocker instanceof Error) return;
      waiter.checkDeadline(time);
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
        else claim.scheduleAttempt(time);
        return wanted;
      });
    }
    for (; missing > 0; missing--) {
      const claim = new PendingClaim(this.runtime, this, kind!, time);
      this.claims.push(claim);
      claim.attempt(time);
    }
  }

  private claimsWanted(): number {
    const options = this.nextOptions;
    if (!options || this.blockedHere()) return 0;
    if (options.kind === 'write') return 1;
    const width = this.claims.reduce((sum, claim) => sum + Number(claim.inherits), this.width);
    const room = Math.min(options.kind === 'read' ? Infinity : options.kind - this.leases.size, width);
    let count = 0;
    let next = this.waiters.first;
    for (; next && count < room && sameLease(options, next.options); next = next.next) count++;
    return count;
  }
}
