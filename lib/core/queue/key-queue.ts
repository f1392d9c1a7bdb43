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
import { overcrowding, Waiter, type Line, type Wish } from './waiter.js';

/** The most shared claims that one process makes on one key at a time. */
const MAX_TICKETS = 64;

/** One key in one process: its callers in arrival order, its places in the store's queue, and its leases. */
export class KeyQueue implements Line<Hold>, PendingClaimOwner, LeaseOwner {
  readonly waiters = new List<Waiter<Hold>>();
  readonly leases = new List<Lease>();
  private tickets: PendingClaim[] = [];
  /** How many shared claims to make at a time. One place in the store's queue is enough while the key is busy. */
  private width = MAX_TICKETS;
  private overdue: Set<Waiter<Hold>> | undefined;
  /** Callers' code runs during a change, and may cause another. Only the outermost brings the tickets up to date. */
  private changing = 0;

  constructor(
    private readonly runtime: Runtime,
    readonly key: string,
    private readonly onIdle: (queue: KeyQueue) => void,
  ) {}

  get closing(): boolean {
    return this.runtime.draining;
  }

  get nextTerms(): ResolvedOptions | undefined {
    return this.waiters.first?.terms;
  }

  join(wish: Wish<Hold>, time: number): void {
    const { key } = this;
    const conflict = limitConflict(wish.terms.kind, this.leases.first?.kind ?? this.nextTerms?.kind);
    const error = conflict ? new LockUsageError(conflict, { key }) : overcrowding(key, this.waiters.size);
    if (error) return wish.refuse(error);
    const waiter = new Waiter(this.runtime, this, wish);
    this.changing++;
    this.waiters.push(waiter);
    waiter.onTimer(time);
    this.changed(time);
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

  obstacle(time: number): Busy | Error | undefined {
    if (this.blockedHere()) return HELD_HERE;
    const [ticket] = this.tickets;
    return ticket?.kind === this.nextTerms?.kind ? ticket?.obstacle(time) : undefined;
  }

  answered(ticket: PendingClaim, answer: AcquireAnswer, time: number): void {
    const waiter = this.waiters.first;
    this.changing++;
    const isPermit = ticket.turnEndsAt !== undefined;
    if (answer.status === 'busy') this.width = 1;
    if (answer.status === 'granted' && !ticket.waited && !isPermit) this.width = Math.min(4 * this.width, MAX_TICKETS);
    if (answer.status === 'granted' && waiter && sameLease(ticket, waiter.terms)) {
      this.tickets.splice(this.tickets.indexOf(ticket), 1);
      const lease = new Lease(this.runtime, this, ticket, waiter.terms, ticket.turnEndsAt ?? time + TURN);
      this.leases.push(lease);
      waiter.grant(new Hold(lease));
    } else if (answer.status === 'busy' && isPermit) {
      // The permit was revoked as it was passed on, and only a release frees it.
      this.tickets.splice(this.tickets.indexOf(ticket), 1);
      ticket.cancel(time);
    } else if (answer.status === 'refused' && waiter?.terms.kind === ticket.kind) {
      waiter.abort(new LockUsageError(answer.reason, { key: this.key }));
    }
    this.changed(time);
  }

  pass(lease: Lease, time: number): boolean {
    const waiter = this.waiters.first;
    if (!waiter || !canPass(lease, waiter.terms, time)) return false;
    this.changing++;
    if (lease.kind === 'write') {
      passOn(lease, this.waiters.size, time);
      waiter.grant(new Hold(lease));
    } else {
      // A permit's other holders draw tokens too, so the next one has to come from the store.
      lease.detach();
      this.leases.remove(lease);
      const ticket = new PendingClaim(this.runtime, this, lease.kind, time, lease);
      this.tickets.unshift(ticket);
      ticket.onTimer(time);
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
    const ticket = this.tickets.find((one) => one.id === id);
    if (ticket) return ticket.onTimer(time);
    if (id === undefined) return [...this.tickets, ...this.leases.toArray()].forEach((claim) => claim.onTimer(time));
    let lease = this.leases.first;
    while (lease && lease.id !== id) lease = lease.next;
    lease?.onTimer(time);
  }

  private blockedHere(): boolean {
    const terms = this.nextTerms;
    return terms !== undefined && !admits(terms.kind, this.leases.first?.kind, this.leases.size);
  }

  private changed(time: number): void {
    if (this.changing === 1) {
      if (this.overdue) this.dismissOverdue(this.overdue, time);
      this.matchTickets(time);
      if (this.waiters.size + this.leases.size + this.tickets.length === 0) this.onIdle(this);
    }
    this.changing--;
  }

  private dismissOverdue(overdue: Set<Waiter<Hold>>, time: number): void {
    for (const waiter of overdue) {
      // Once the head has left, what stood in its way need not stand in the way of the next.
      const obstacle = this.obstacle(time);
      if (!obstacle || obstacle instanceof Error) return;
      waiter.onTimer(time);
    }
  }

  /** Keeps one ticket for each caller who could enter next. One with a request out stays until it is answered. */
  private matchTickets(time: number): void {
    const kind = this.nextTerms?.kind;
    let missing = this.tickets.some((ticket) => ticket.asking && ticket.kind !== kind) ? 0 : this.ticketsWanted();
    if (this.tickets.length > 0) {
      this.tickets = this.tickets.filter((ticket) => {
        const wanted = ticket.kind === kind && missing-- > 0;
        if (ticket.asking) return true;
        if (!wanted) ticket.cancel(time);
        else if (ticket.heapIndex < 0) ticket.askAgain(time);
        return wanted;
      });
    }
    for (; missing > 0; missing--) {
      const ticket = new PendingClaim(this.runtime, this, kind!, time);
      this.tickets.push(ticket);
      ticket.onTimer(time);
    }
  }

  private ticketsWanted(): number {
    const terms = this.nextTerms;
    if (!terms || this.blockedHere()) return 0;
    if (terms.kind === 'write') return 1;
    const width = this.tickets.reduce((sum, ticket) => sum + Number(ticket.turnEndsAt !== undefined), this.width);
    const room = Math.min(terms.kind === 'read' ? Infinity : terms.kind - this.leases.size, width);
    let count = 0;
    for (let next = this.waiters.first; next && count < room && sameLease(terms, next.terms); next = next.next) count++;
    return count;
  }
}
