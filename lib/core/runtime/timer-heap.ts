import { clearTimeout, setTimeout } from 'node:timers';
import { now } from './clock.js';
import { detached } from './detached.js';

export interface Timer {
  dueAt: number;
  /** The position in the timetable, or -1 when not set. */
  heapIndex: number;
  onTimer(time: number): void;
}

/** The longest run of alarms, in milliseconds, before I/O gets a turn. */
const SLICE = 5;

/** A step of the clock moves every alarm, so the timer never sleeps longer than this. */
const LONGEST_SLEEP = 1000;

/** Any number of alarms on one timer: a binary heap by due time. */
export class TimerHeap {
  private readonly heap: Timer[] = [];
  private timer: NodeJS.Timeout | undefined;
  private wakesAt = Infinity;

  constructor(private readonly keepsProcessAlive: boolean) {}

  get size(): number {
    return this.heap.length;
  }

  set(alarm: Timer, dueAt: number): void {
    alarm.dueAt = dueAt;
    if (alarm.heapIndex < 0) {
      alarm.heapIndex = this.heap.push(alarm) - 1;
      if (alarm.heapIndex === 0 && this.keepsProcessAlive) this.timer?.ref();
    }
    this.sift(alarm, alarm.heapIndex);
    if (dueAt < this.wakesAt || this.wakesAt === Infinity) this.arm(dueAt);
  }

  /** Leaves the timer running: one idle wake-up is cheaper than a new timer for each lock. */
  cancel(alarm: Timer): void {
    const { heapIndex } = alarm;
    if (heapIndex < 0) return;
    alarm.heapIndex = -1;
    const last = this.heap.pop()!;
    if (last !== alarm) this.sift(last, heapIndex);
    else if (heapIndex === 0) this.timer?.unref();
  }

  /** Drops every alarm, and rings none from now on. */
  close(): void {
    for (const alarm of this.heap.splice(0)) alarm.heapIndex = -1;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.wakesAt = -Infinity;
  }

  private arm(dueAt: number): void {
    const time = now();
    const delay = Math.min(Math.max(Math.ceil(dueAt - time), 1), LONGEST_SLEEP);
    clearTimeout(this.timer);
    this.wakesAt = Math.min(dueAt, time + delay);
    this.timer = detached(() => setTimeout(() => this.ringDue(), delay));
    if (!this.keepsProcessAlive) this.timer.unref();
  }

  private ringDue(): void {
    const start = now();
    for (let time = start; this.heap[0] && this.heap[0].dueAt <= time && time < start + SLICE; time = now()) {
      const alarm = this.heap[0];
      this.cancel(alarm);
      alarm.onTimer(time);
    }
    if (this.wakesAt === -Infinity) return;
    this.wakesAt = Infinity;
    if (this.heap[0]) this.arm(this.heap[0].dueAt);
  }

  private sift(alarm: Timer, from: number): void {
    const { heap } = this;
    let heapIndex = from;
    for (;;) {
      let other = (heapIndex - 1) >> 1;
      if (heapIndex === 0 || heap[other]!.dueAt <= alarm.dueAt) {
        other = 2 * heapIndex + 1;
        if (other + 1 < heap.length && heap[other + 1]!.dueAt < heap[other]!.dueAt) other++;
        if (other >= heap.length || heap[other]!.dueAt >= alarm.dueAt) break;
      }
      const moved = (heap[heapIndex] = heap[other]!);
      moved.heapIndex = heapIndex;
      heap[other] = alarm;
      heapIndex = other;
    }
    heap[heapIndex] = alarm;
    alarm.heapIndex = heapIndex;
  }
}
