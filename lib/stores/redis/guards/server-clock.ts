import { now } from '../../../core/clock.js';
import { TOKENS_PER_GRANT } from '../../../core/lock-store.js';
import type { ServerReport } from '../server-report.js';

/** Less than this, in milliseconds, is the jitter of measuring. */
const STEP = 250;

/** A server's clock, from which its tokens come. When a slower clock takes over, a floor keeps them rising. */
export class ServerClock {
  private offset: number | undefined;
  private floor = 0;

  /** What the server's clock reads at this time of ours, in milliseconds. It errs on the late side. */
  at(time: number): number {
    return Math.floor(time + (this.offset ?? 0));
  }

  /** The least token for a grant, or 0 once the clock is well past it. */
  tokenFloor(time: number): number {
    return this.floor > (this.at(time) - STEP) * 1000 ? this.floor : 0;
  }

  observe({ clockOffset }: ServerReport): void {
    if (this.offset !== undefined && clockOffset < this.offset - STEP) this.inherit(this);
    this.offset = clockOffset;
  }

  inherit(from: ServerClock): void {
    if (from.offset === undefined) return;
    this.floor = Math.max(this.floor, from.floor, (from.at(now()) + 1) * 1000 + TOKENS_PER_GRANT);
  }
}
