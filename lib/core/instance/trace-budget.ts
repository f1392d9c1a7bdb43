import type { Clock } from '../runtime/clock.js';

const TRACES = 100;
const PERIOD = 100;

/** A stack costs several re-entries, so only so many are taken in each period: about 1% of the time at most. */
export class TraceBudget {
  private left = TRACES;

  constructor(private readonly clock: Clock) {}

  get spent(): boolean {
    return this.left === 0;
  }

  spend(): void {
    if (this.left-- === TRACES) this.clock.setTimeout(() => (this.left = TRACES), PERIOD).unref();
  }
}
