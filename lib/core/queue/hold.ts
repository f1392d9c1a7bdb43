import { LockUsageError, type LockLostError } from '../api/errors.js';
import type { Ended, Lease, LeaseUser } from '../lease/lease.js';
import { List } from '../runtime/list.js';
import { limitConflict, type Busy, type Kind } from '../store/lock-store.js';
import { queueFullError, Waiter, type WaitQueue, type LockRequest } from './waiter.js';

/** The blocker when the holder is in this process. */
export const HELD_HERE: Busy = { status: 'busy', holder: '', expiresIn: 0 };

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
  /** How many calls have asked to re-enter it. */
  reentries = 0;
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

  isWithin(other: Hold): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false);
  }

  reenter(request: LockRequest<Hold>, time: number): Waiter<Hold> | undefined {
    const { key, lease } = this;
    this.reentries++;
    const error = lease.loss(time) ?? this.mismatch(request.options.kind) ?? queueFullError(key, this.waiters?.size ?? 0);
    if (error) return void request.reject(error);
    if (this.inside === 0 || lease.kind === 'read') {
      this.inside++;
      return void request.grant(new Hold(lease, this));
    }
    const waiter = new Waiter(lease.runtime, this, request);
    (this.waiters ??= new List()).push(waiter);
    waiter.checkDeadline(time);
    return waiter;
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
    return HELD_HERE;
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
      if (next) next.grant(new Hold(lease, hold));
      else hold.inside--;
    }
    done(lease.loss(time));
  }

  private mismatch(kind: Kind): LockUsageError | undefined {
    const held = this.lease.kind;
    if (kind === held || held === 'write') return undefined;
    const reason =
      limitConflict(kind, held) ??
      `is held here ${describe(held)}, so taking it ${describe(kind)} would deadlock. Take the write lock first`;
    return new LockUsageError(reason, { key: this.key });
  }
}

function describe(kind: Kind): string {
  return typeof kind === 'number' ? `with limit ${kind}` : `in mode '${kind}'`;
}
