import { setImmediate } from 'node:timers/promises';
import { toMilliseconds, type Duration } from '../../core/api/duration.js';
import type { Clock, Timeout } from '../../core/runtime/clock.js';
import { detached } from '../../core/runtime/detached.js';

interface Call {
  readonly dueAt: number;
  readonly fn: () => void;
}

/** A clock that moves only when a test says so: `new InMemoryLockStore({ clock })`. */
export class ManualClock implements Clock {
  private time = Date.now();
  private readonly calls = new Set<Call>();

  now(): number {
    return this.time;
  }

  setTimeout(fn: () => void, ms: number): Timeout {
    const call = { dueAt: this.time + ms, fn };
    this.calls.add(call);
    return { cancel: () => void this.calls.delete(call), ref: () => undefined, unref: () => undefined };
  }

  /** Lets that much time pass. Timers run in order, and the promises that each one settles run before the next. */
  async advance(duration: Duration): Promise<void> {
    const end = this.time + toMilliseconds('The time to advance', duration, 0);
    await settle();
    for (let call; (call = this.firstDueBy(end)); await settle()) {
      this.calls.delete(call);
      this.time = Math.max(this.time, call.dueAt);
      detached(call.fn);
    }
    this.time = Math.max(this.time, end);
  }

  /** Moves the time on and runs no timer, as a blocked event loop does. The next `advance` runs those overdue. */
  stall(duration: Duration): void {
    this.time += toMilliseconds('The time to stall', duration, 0);
  }

  private firstDueBy(end: number): Call | undefined {
    let first: Call | undefined;
    for (const call of this.calls) if (call.dueAt <= end && (!first || call.dueAt < first.dueAt)) first = call;
    return first;
  }
}

/** Two turns of the event loop, since a nested call that nobody awaits joins its queue only after one. */
async function settle(): Promise<void> {
  await setImmediate();
  await setImmediate();
}
