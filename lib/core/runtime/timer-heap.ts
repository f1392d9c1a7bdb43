import { systemClock, type Clock, type Timeout } from './clock.js';

export interface Timer {
  dueAt: number;
  /** The position in the heap, or -1 when not set. */
  heapIndex: number;
  onTimer(time: number): void;
}

/** The longest run of timers, in milliseconds, before I/O gets a turn. */
export const TIMER_SLICE = 5;

/** A step of the clock moves every timer, so the timeout never sleeps longer than this. */
const LONGEST_SLEEP = 1000;

/**
 * Any number of timers on one timeout: a binary heap by due time. Equal times need no reordering, so the timers that
 * every lock sets are rounded to whole milliseconds.
 */
export class TimerHeap {
  private readonly heap: Timer[] = [];
  private timeout: Timeout | undefined;
  private wakesAt = Infinity;

  constructor(
    private readonly keepsProcessAlive: boolean,
    private readonly clock: Clock = systemClock,
  ) {}

  get size(): number {
    return this.heap.length;
  }

  set(timer: Timer, dueAt: number): void {
    timer.dueAt = dueAt;
    if (timer.heapIndex < 0) {
      timer.heapIndex = this.heap.push(timer) - 1;
      if (timer.heapIndex === 0 && this.keepsProcessAlive) this.timeout?.ref();
    }
    this.sift(timer, timer.heapIndex);
    if (dueAt < this.wakesAt || this.wakesAt === Infinity) this.arm(dueAt);
  }

  /** Calls `onTimer` once, at that time. */
  at(dueAt: number, onTimer: (time: number) => void): Timer {
    const timer = { dueAt, heapIndex: -1, onTimer };
    this.set(timer, dueAt);
    return timer;
  }

  /** Leaves the timeout running: one idle wake-up is cheaper than a new one for each lock. */
  cancel(timer: Timer): void {
    const { heapIndex } = timer;
    if (heapIndex < 0) return;
    timer.heapIndex = -1;
    const last = this.heap.pop()!;
    if (last !== timer) this.sift(last, heapIndex);
    else if (heapIndex === 0) this.timeout?.unref();
  }

  /** Drops every timer, and runs none from now on. */
  close(): void {
    for (const timer of this.heap.splice(0)) timer.heapIndex = -1;
    this.timeout?.cancel();
    this.timeout = undefined;
    this.wakesAt = -Infinity;
  }

  private arm(dueAt: number): void {
    const time = this.clock.now();
    const delay = Math.min(Math.max(Math.ceil(dueAt - time), 1), LONGEST_SLEEP);
    this.timeout?.cancel();
    this.wakesAt = Math.min(dueAt, time + delay);
    this.timeout = this.clock.setTimeout(() => this.runDue(), delay);
    if (!this.keepsProcessAlive) this.timeout.unref();
  }

  private runDue(): void {
    const start = this.clock.now();
    let time = start;
    while (this.heap[0] && this.heap[0].dueAt <= time && time < start + TIMER_SLICE) {
      const timer = this.heap[0];
      this.cancel(timer);
      timer.onTimer(time);
      time = this.clock.now();
    }
    if (this.wakesAt === -Infinity) return;
    this.wakesAt = Infinity;
    if (this.heap[0]) this.arm(this.heap[0].dueAt);
  }

  private sift(timer: Timer, from: number): void {
    const { heap } = this;
    let heapIndex = from;
    for (;;) {
      let other = (heapIndex - 1) >> 1;
      if (heapIndex === 0 || heap[other]!.dueAt <= timer.dueAt) {
        other = 2 * heapIndex + 1;
        if (other + 1 < heap.length && heap[other + 1]!.dueAt < heap[other]!.dueAt) other++;
        if (other >= heap.length || heap[other]!.dueAt >= timer.dueAt) break;
      }
      const moved = (heap[heapIndex] = heap[other]!);
      moved.heapIndex = heapIndex;
      heap[other] = timer;
      heapIndex = other;
    }
    heap[heapIndex] = timer;
    timer.heapIndex = heapIndex;
  }
}
