import { performance } from 'node:perf_hooks';
import { now } from '../../../core/runtime/clock.js';
import { TOKENS_PER_GRANT } from '../../../core/store/lock-store.js';
import { CLOCK_DRIFT, CLOCK_STEP, LONGEST_TIMEOUT } from '../../../core/store/timing.js';

/** A server's clock, from which its tokens and deadlines come, and what to do when another clock takes over. */
export class ServerClock {
  /** The server's clock less ours. It errs on the late side, by up to `error`. */
  private offset: number | undefined;
  private error = 0;
  /** The same against our monotonic clock, which a step of our own wall clock does not move. */
  private steadyOffset = -Infinity;
  private floor = 0;
  private lastToken = 0;
  private inherited = { offset: 0, until: -Infinity };

  /** The earliest that the server's clock can read at this time of ours, in milliseconds. */
  at(time: number): number {
    return Math.floor(time + (this.offset ?? 0) - this.error);
  }

  /** The least token for a grant after a faster clock, or 0 once this one is well past it. */
  tokenFloor(time: number): number {
    return this.floor > (this.at(time) - CLOCK_STEP) * 1000 ? this.floor : 0;
  }

  /** A request that is sent now must draw a token above this, unless the server's clock has stepped back. */
  leastToken(): number {
    return Math.max(this.lastToken, (performance.now() + this.steadyOffset - this.error - CLOCK_DRIFT) * 1000);
  }

  /** Says whether a grant's token has risen. If not, the next one will. */
  accepts(token: number, least: number, time: number): boolean {
    if (token <= least) {
      this.raiseFloor(this);
      return false;
    }
    // A token that is ahead of the clock belongs to its own key, whose record keeps it.
    if (token > this.lastToken && token < (time + this.offset! + CLOCK_DRIFT) * 1000) this.lastToken = token;
    return true;
  }

  /** By how many milliseconds the deadlines that a slower clock wrote may look overdue. */
  slack(time: number): number {
    const { offset, until } = this.inherited;
    return time < until ? Math.max(Math.ceil((this.offset ?? offset) - offset), 0) : 0;
  }

  /** Takes a reading that was asked for at these times. Says whether the clock has stepped forward, which ends leases early. */
  observe(reading: number, askedAt: number, steadyAt: number): boolean {
    const offset = reading - askedAt;
    const steadyOffset = reading - steadyAt;
    const roundTrip = now() - askedAt;
    const stepped = offset - roundTrip > (this.offset ?? offset) + CLOCK_STEP;
    if (steadyOffset < this.steadyOffset - this.error - CLOCK_DRIFT) this.raiseFloor(this);
    // A reply that waited for the event loop says little, so a better reading that it agrees with stands.
    else if (roundTrip > this.error + CLOCK_STEP && this.offset !== undefined && !stepped && offset > this.offset) return false;
    this.steadyOffset = steadyOffset;
    this.offset = offset;
    this.error = roundTrip;
    return stepped;
  }

  /** Keys are arriving from a server with that clock, with leases of up to `lease`. */
  inherit(from: ServerClock, lease: number): void {
    if (from.offset === undefined) return;
    const time = now();
    this.raiseFloor(from);
    const earlier = time < this.inherited.until ? this.inherited.offset : Infinity;
    this.inherited = { offset: Math.min(from.offset - from.error, earlier), until: time + Math.max(lease, LONGEST_TIMEOUT) };
  }

  private raiseFloor(from: ServerClock): void {
    const reading = Math.ceil(performance.now() + from.steadyOffset + CLOCK_DRIFT);
    this.floor = Math.max(this.floor, from.floor, Math.max(reading * 1000, from.lastToken) + TOKENS_PER_GRANT);
  }
}
