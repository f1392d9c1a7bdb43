import { performance } from 'node:perf_hooks';
import { now } from '../../../core/runtime/clock.js';
import { TOKENS_PER_GRANT } from '../../../core/store/lock-store.js';
import type { ServerReport } from '../server-report.js';

/** Less than this, in milliseconds, is not taken for a step. */
const STEP = 250;

/** A server's clock, from which its tokens and deadlines come, and what to do when another clock takes over. */
export class ServerClock {
  /** The server's clock less ours. It errs on the late side, by up to `error`. */
  private offset: number | undefined;
  private error = 0;
  private steadyOffset = -Infinity;
  private floor = 0;
  private inherited = { offset: 0, until: -Infinity };

  /** What the server's clock reads at this time of ours, in milliseconds. */
  at(time: number): number {
    return Math.floor(time + (this.offset ?? 0));
  }

  /** The least token for a grant after a faster clock, or 0 once this one is well past it. */
  tokenFloor(time: number): number {
    return this.floor > (this.at(time) - STEP) * 1000 ? this.floor : 0;
  }

  /** By how many milliseconds the deadlines that a slower clock wrote may look overdue. */
  slack(time: number): number {
    const { offset, until } = this.inherited;
    return time < until ? Math.max(Math.ceil((this.offset ?? offset) - offset), 0) : 0;
  }

  /** Says whether the clock has stepped forward, which ends leases early. */
  observe({ clockOffset, steadyOffset, roundTrip }: ServerReport): boolean {
    const { offset = clockOffset } = this;
    if (steadyOffset < this.steadyOffset - this.error - STEP) this.raiseFloor(this);
    this.steadyOffset = steadyOffset;
    this.offset = clockOffset;
    this.error = roundTrip;
    return clockOffset - roundTrip > offset + STEP;
  }

  /** Keys are arriving from a server with that clock, with leases of up to `lease`. */
  inherit(from: ServerClock, lease: number): void {
    if (from.offset === undefined) return;
    const time = now();
    this.raiseFloor(from);
    const earlier = time < this.inherited.until ? this.inherited.offset : Infinity;
    this.inherited = { offset: Math.min(from.offset - from.error, earlier), until: time + lease };
  }

  private raiseFloor(from: ServerClock): void {
    const reading = Math.ceil(performance.now() + from.steadyOffset);
    this.floor = Math.max(this.floor, from.floor, reading * 1000 + TOKENS_PER_GRANT);
  }
}
