import type { Timer, TimerHeap } from '../runtime/timer-heap.js';
import { OVERTIME, TURN } from '../store/timing.js';

/** With no more than this many waiters, callers return at once, in time to queue again within the turn. */
const FEW_WAITERS = 2;

/**
 * The time in which a lease passes from caller to caller, before other processes get it. While many still queue, those
 * who are done return only at its end: what they do next, such as writing a response, then runs while another process
 * has the lock. Nobody returns during overtime, so nobody is served twice in it.
 *
 * Callers that loop only queue again, which costs nothing while the next holder waits for I/O. They return at once,
 * until a shorter queue shows that one of them has stayed away. Their queue never runs empty, so it is served in
 * rounds, and overtime only finishes a round.
 */
export class Turn implements Timer {
  dueAt = 0;
  heapIndex = -1;
  private deep = false;
  private waiting = 0;
  private leftInRound = 0;
  private returns: (() => void)[] = [];

  constructor(
    private readonly deadlines: TimerHeap,
    private readonly startedAt: number,
    private looping: boolean,
  ) {}

  get endsAt(): number {
    return this.startedAt + TURN + (this.deep ? OVERTIME : 0);
  }

  private get deferring(): boolean {
    return this.deep && !this.looping;
  }

  /** Notes that the lease has passed to the first of this many waiters. */
  passed(waiting: number, time: number): void {
    if (waiting < this.waiting) this.looping = false;
    this.waiting = waiting;
    if (this.looping) {
      this.leftInRound = (this.leftInRound || waiting) - 1;
      this.deep = waiting > FEW_WAITERS && this.leftInRound > 0;
    } else this.deep = waiting > FEW_WAITERS || time >= this.startedAt + TURN;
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
