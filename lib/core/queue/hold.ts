import { LockUsageError, type LockLostError } from '../api/errors.js';
import type { Ended, Lease, LeaseUser } from '../lease/lease.js';
import { List } from '../runtime/list.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import type { Busy, Kind } from '../store/lock-store.js';
import { queueFullError, Waiter, type WaitQueue, type LockRequest } from './waiter.js';

/**
 * One caller's use of a lease. Re-entry makes a child hold, and children take turns unless the lease is for reading.
 * A hold gives way only when it is closed and no child is inside, so a nested call may outlive its parent.
 */
export class Hold implements LeaseUser, WaitQueue<Hold> {
  previous: LeaseUser | undefined;
  next: LeaseUser | undefined;
  readonly token: number;
  readonly closing = false;
  open = true;
  watcher: { lose(error: LockLostError): void } | undefined;
  /** What will keep this hold open after its work has ended. */
  retainer: object | undefined;
  private inside = 0;
  private waiters: List<Waiter<Hold>> | undefined;

  constructor(
    readonly lease: Lease,
    readonly parent?: Hold,
  ) {
    this.token = lease.token;
    lease.addUser(this);
  }

  get key(): string {
    return this.lease.key;
  }

  /** Whether this hold, or one that it is nested in, belongs to that retainer. */
  isUnder(retainer: object): boolean {
    return this.retainer === retainer || (this.parent?.isUnder(retainer) ?? false);
  }

  /** Whether a call other than its own is using its lease. */
  get shared(): boolean {
    return this.parent !== undefined || this.inside > 0;
  }

  isWithin(other: Hold): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false);
  }

  /**
   * `time` is missing while the request has not read the clock, so that its `since` would be now. A lease that has only
   * just run out is then noticed when it is checked before the work runs.
   */
  reenter(request: LockRequest<Hold>, time: number | undefined): Waiter<Hold> | undefined {
    const { lease } = this;
    const error = (time === undefined ? lease.knownLoss : lease.loss(time)) ?? this.mismatch(request.options);
    if (error) return void request.reject(error);
    if (this.inside > 0 && lease.kind !== 'read') return this.enqueue(request, time ?? request.since);
    this.inside++;
    return void request.grant(new Hold(lease, this), time);
  }

  close(time: number, done: Ended): void {
    this.open = false;
    this.watcher = undefined;
    Hold.unwind(this, time, done);
  }

  lose(error: LockLostError): void {
    this.watcher?.lose(error);
    for (const waiter of this.waiters?.toArray() ?? []) waiter.reject(error);
  }

  blockedBy(): Busy {
    return this.lease.asBlocker(0);
  }

  remove(waiter: Waiter<Hold>): void {
    this.waiters?.remove(waiter);
  }

  private static unwind(closed: Hold, time: number, done: Ended): void {
    const { lease } = closed;
    let hold = closed;
    while (!hold.open && hold.inside === 0) {
      lease.removeUser(hold);
      if (!hold.parent) return lease.finish(time, done);
      hold = hold.parent;
      const next = hold.waiters?.first;
      if (next) next.grant(new Hold(lease, hold), time);
      else hold.inside--;
    }
    done(lease.loss(time));
  }

  private enqueue(request: LockRequest<Hold>, time: number): Waiter<Hold> | undefined {
    const { key, lease } = this;
    const error = lease.loss(time) ?? queueFullError(key, this.waiters?.size ?? 0);
    if (error) return void request.reject(error);
    const waiter = new Waiter(lease.runtime, this, request);
    (this.waiters ??= new List()).push(waiter);
    waiter.checkDeadline(time);
    return waiter;
  }

  private mismatch({ kind, permits }: ResolvedOptions): LockUsageError | undefined {
    const { lease } = this;
    if (lease.kind === 'write' || (kind === lease.kind && permits <= lease.permits)) return undefined;
    const remedy = typeof kind === 'number' && typeof lease.kind === 'number' ? 'Use one limit, and take all the permits at once' : 'Take the write lock first';
    const reason = `is held here ${describe(lease.kind, lease.permits)}, so taking it ${describe(kind, permits)} would deadlock. ${remedy}`;
    return new LockUsageError(reason, { key: this.key });
  }
}

function describe(kind: Kind, permits: number): string {
  if (typeof kind !== 'number') return `in mode '${kind}'`;
  return permits > 1 ? `with ${permits} permits of limit ${kind}` : `with limit ${kind}`;
}
