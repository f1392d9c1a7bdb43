import { DEFAULT_TIMEOUT, LONGEST_TIMEOUT, RAISE_KEPT, RAISE_KEPT_PER_MEMBER } from '../../core/store/timing.js';

/** The `heartbeatTimeout` that an instance wants: the one given, or the default as raised by its longest `ttl`. */
export class Timeout {
  wanted: number;
  /** When it last rose. */
  raisedAt = -Infinity;
  private neededAt = -Infinity;
  private readonly most: number;

  constructor(given: number | undefined) {
    this.wanted = given ?? DEFAULT_TIMEOUT;
    this.most = given ?? LONGEST_TIMEOUT;
  }

  /** Notes a lock with this `ttl`, and says whether that raised the timeout. */
  need(ttl: number, time: number): boolean {
    const needed = Math.min(ttl, this.most);
    if (needed < this.wanted) return false;
    this.neededAt = time;
    if (needed === this.wanted) return false;
    this.wanted = needed;
    this.raisedAt = time;
    return true;
  }

  /** Lowers a raised timeout that no lock has needed for a while. */
  relax(longestTtl: () => number, members: number, time: number): void {
    const least = this.most === LONGEST_TIMEOUT && this.raisedAt > -Infinity ? DEFAULT_TIMEOUT : this.wanted;
    if (this.wanted === least || time < this.neededAt + Math.max(RAISE_KEPT, members * RAISE_KEPT_PER_MEMBER)) return;
    this.wanted = Math.min(Math.max(longestTtl(), least), this.wanted);
    this.neededAt = time;
  }
}
