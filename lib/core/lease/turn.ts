import type { Timer, TimerHeap } from '../runtime/timer-heap.js';
import { OVERTIME, TURN } from '../store/timing.js';

/** With no more than this many waiters, callers return at once, in time to queue again within the turn. */
const FEW_WAITERS = 2;

/**
 * The time in which a lease passes from caller to caller, before other processes get it. While many still queue, those
 * who are done return only at its end: what they do next, such as writing a response, then runs while another process
 * has the lock. Nobody returns during overtime, so nobody is served twice in it.
 */
export class Turn implements Timer {
  dueAt = 0;
  heapIndex = -1;
  private deferring = false;
  private returns: (() => void)[] = [];

  constructor(
    private readonly deadlines: TimerHeap,
    private readonly startedAt: number,
  ) {}

  get endsAt(): number {
    return this.startedAt + TURN + (this.deferring ? OVERTIME : 0);
  }

  /** Notes that the lease has passed to the first of this many waiters. */
  passed(waiting: number, time: number): void {
    this.deferring = waiting > FEW_WAITERS || time >= this.startedAt + TURN;
    if (!this.deferring) this.flush();
  }

  /** Lets the caller who has just passed the lease on return, now or at the end of the turn. */
  resume(caller: () => void): void {
    if (!this.deferring) caller();
    else if (this.returns.push(caller) === 1) this.deadlines.set(this, this.endsAt + 1);
  }

  onTimer(): void {
    this.flush();
  }

  /** Lets every deferred caller return. */
  flush(): void {
    const { returns } = this;
    if (returns.length === 0) return;
    this.returns = [];
    this.deadlines.cancel(this);
    for (const caller of returns) caller();
  }
}
