import { LockUsageError } from '../api/errors.js';
import { sameLease, type ResolvedOptions } from '../api/lock-options.js';
import { closingError, type ActiveKey, type LockRuntime } from '../instance/lock-runtime.js';
import { Lease, type Grant, type LeaseOwner } from '../lease/lease.js';
import { atEndOfTick } from '../runtime/end-of-tick.js';
import { List } from '../runtime/list.js';
import { admits, type AcquireAnswer, type Busy } from '../store/lock-store.js';
import { ClaimWindow } from './claim-window.js';
import { Hold } from './hold.js';
import { matchClaims, type ClaimDemand } from './match-claims.js';
import type { PendingClaim } from './pending-claim.js';
import { queueFullError, Waiter, type LockRequest, type WaitQueue } from './waiter.js';

/**
 * One key in one process: its callers in arrival order, its places in the store's queue, and its leases.
 * Every change ends in `reconcile`, and no user's code runs between the two.
 */
export class KeyQueue implements ActiveKey, WaitQueue<Hold>, ClaimDemand, LeaseOwner {
  loops = false;
  private readonly waiters = new List<Waiter<Hold>>();
  private readonly leases = new List<Lease>();
  private readonly claims = new List<PendingClaim>();
  /** Only for a key that has had shared claims. */
  private window: ClaimWindow | undefined;
  /** How many permits the leases have. */
  private taken = 0;
  /** Set to the end of a tick in which callers are expected back. It has the leases that are kept for them. */
  private parked: Lease[] | undefined;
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

  /** Takes in a lease that was granted outside the queue. */
  static adopt(runtime: LockRuntime, grant: Grant, options: ResolvedOptions, time: number): Hold {
    const queue: KeyQueue = KeyQueue.find(runtime, grant.key) ?? new KeyQueue(runtime, grant.key);
    const hold = queue.lease(grant, options, time);
    // The eviction at the end of `shutdownTimeout` has passed this grant by.
    if (runtime.phase === 'closed') queue.evict();
    queue.reconcile(time);
    return hold;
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

  get expectsPasses(): boolean {
    return this.loops || this.waiters.size + this.leases.size > 1;
  }

  get expectsCallers(): boolean {
    return this.parked !== undefined;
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
    if (this.blockedHere()) return this.leases.first!.asBlocker(0);
    const claim = this.claims.first;
    return claim?.serves(this.nextOptions) ? claim.blockedBy(time) : undefined;
  }

  answered(claim: PendingClaim, answer: AcquireAnswer, time: number): void {
    const waiter = this.waiters.first;
    if (answer.status === 'granted') {
      if (claim.kind === 'read') this.window?.readerEntered(time);
      else if (!claim.waited) this.window?.grantedAtOnce();
      if (waiter && sameLease(claim, waiter.options)) {
        this.claims.remove(claim);
        waiter.grant(this.lease(claim, waiter.options, time), time);
      }
    } else if (answer.status === 'busy') {
      this.window?.busy(time);
      if (answer.cooling) this.refuseAll(answer);
    } else if (answer.status === 'refused' && claim.serves(waiter?.options)) {
      waiter!.reject(new LockUsageError(answer.reason, { key: this.key }));
    }
    this.reconcile(time);
  }

  pass(lease: Lease, time: number): boolean {
    const waiter = this.waiters.first;
    if (!waiter) return this.loops && this.isContended(lease, time) && lease.hasTurn(time) && this.park(lease);
    if (!lease.canPass(waiter.options, time)) return false;
    lease.passOn(waiter.options, this.waiters.size, time);
    waiter.grant(new Hold(lease), time);
    if (this.claims.size > 0) this.expectCallers();
    this.reconcile(time);
    return true;
  }

  vacated(lease: Lease, time: number): void {
    this.leases.remove(lease);
    this.taken -= lease.permits;
    if (lease.kind !== 'write' && lease.token > lease.firstToken) this.window?.turnEnded(lease.turnStartedAt, time);
    if (lease.cooling) this.refuseAll(lease.asBlocker(Math.ceil(lease.keepUntil - time)));
    this.reconcile(time);
  }

  /** Brings the claims in line with the waiters, and forgets the key once nothing is left. */
  reconcile(time: number): void {
    if (this.overdue) this.dismissOverdue(this.overdue, time);
    matchClaims(this.runtime, this, this.claims, time);
    if (this.waiters.size + this.leases.size + this.claims.size === 0) this.runtime.removeKey(this.key, this);
  }

  claimsWanted(): number {
    const options = this.nextOptions;
    if (!options || this.blockedHere()) return 0;
    if (options.kind === 'write') return 1;
    const free = options.kind === 'read' ? Infinity : Math.floor((options.kind - this.taken) / options.permits);
    const room = Math.min(free, (this.window ??= new ClaimWindow()).width);
    let count = 0;
    let next = this.waiters.first;
    for (; next && count < room && sameLease(options, next.options); next = next.next) count++;
    return count;
  }

  hasHadTurn(claim: PendingClaim): boolean {
    return this.window?.hasHadTurn(claim.since) ?? false;
  }

  wake(time: number, id?: number): boolean {
    if (id === undefined) {
      for (const claim of this.claims.toArray()) claim.attempt(time);
      for (const lease of this.held()) lease.renew(time);
      return true;
    }
    const claim = this.claims.find((one) => one.id === id);
    claim?.attempt(time);
    const lease = claim ? undefined : this.leases.find((one) => one.id === id);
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
    const error = queueFullError(key, this.waiters.size);
    if (error) return void request.reject(error);
    this.loops ||= this.runtime.loopWatch.loops(key);
    const parked = this.parked?.at(-1);
    if (parked?.canPass(request.options, time)) {
      this.parked!.pop();
      parked.passOn(request.options, 0, time);
      return void request.grant(new Hold(parked), time);
    }
    const waiter = new Waiter(this.runtime, this, request);
    this.waiters.push(waiter);
    if (parked) this.unpark(time);
    waiter.checkDeadline(time);
    this.reconcile(time);
    return waiter;
  }

  private lease(grant: Grant, options: ResolvedOptions, time: number): Hold {
    // Permits share one turn, so that they end together.
    const running = this.leases.last;
    const lease = new Lease(this.runtime, this, grant, options, running?.hasTurn(time) ? running.turnStartedAt : time);
    this.leases.push(lease);
    this.taken += lease.permits;
    return new Hold(lease);
  }

  /** Whether others are known to want the key. Some permits are granted at once even then. */
  private isContended(lease: Lease, time: number): boolean {
    return lease.contended || (this.window?.wasBusy(time) ?? false);
  }

  /** The caller returns before the release, so that it can take the lease again without a trip through the queue. */
  private park(lease: Lease): true {
    this.expectCallers().push(lease);
    lease.idle();
    return true;
  }

  /** Gives up no lease and no place before the end of the tick, by when a caller that loops has asked again. */
  private expectCallers(): Lease[] {
    if (this.parked) return this.parked;
    atEndOfTick(() => {
      const time = this.runtime.clock.now();
      if (this.parked!.length > 0) this.loops = false;
      this.unpark(time);
      this.parked = undefined;
      this.reconcile(time);
    });
    return (this.parked = []);
  }

  private unpark(time: number): void {
    for (const lease of this.parked!.splice(0)) lease.giveBack(time);
  }

  private refuseAll(busy: Busy): void {
    for (const waiter of this.waiters.toArray()) waiter.refuse(busy);
  }

  private blockedHere(): boolean {
    const options = this.nextOptions;
    return options !== undefined && !admits(options, this.leases.first?.kind, this.taken);
  }

  private dismissOverdue(overdue: Set<Waiter<Hold>>, time: number): void {
    for (const waiter of overdue) {
      // Once the head has left, what stood in its way need not stand in the way of the next.
      const blocker = this.blockedBy(time);
      if (!blocker || blocker instanceof Error) return;
      waiter.checkDeadline(time);
    }
  }
}
