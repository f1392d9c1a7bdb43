import { DEFAULT_TIMEOUT, DOUBT, STALL, trustedFor } from '../../core/store/timing.js';

/**
 * How long an instance may rely on its locks. Trust runs from the last counted heartbeat, and ends before the others
 * strike the instance off. After that it has lapsed, unless the event loop was blocked: then it is in doubt.
 */
export class Trust {
  countedAt = -Infinity;
  until = -Infinity;
  /** Whether the holders have been told. */
  lapsed = true;
  /** The time for which the event loop has run since the last counted heartbeat was sent, and since trust ended. */
  private running = 0;
  private doubted = 0;
  private lookedAt = -Infinity;

  constructor(private timeout: number) {}

  /** The others must know of a longer timeout already. */
  rely(timeout: number): void {
    this.timeout = timeout;
    this.until = this.countedAt + trustedFor(timeout);
  }

  count(sentAt: number, time: number): void {
    if (sentAt <= this.countedAt) return;
    this.countedAt = sentAt;
    this.rely(this.timeout);
    if (time >= this.until) return;
    // A heartbeat can count long after it was sent. That time was no stall, and must not buy a doubt.
    this.running = Math.min(this.lapsed ? Infinity : this.running + this.doubted, time - sentAt);
    this.lapsed = false;
    this.doubted = 0;
    this.lookedAt = time;
  }

  /** Says whether trust lapses now. `dueAt` is when the next look was planned; lateness beyond it was a stall. */
  expires(time: number, dueAt: number): boolean {
    if (this.lapsed) return false;
    const ranUntil = Math.max(Math.min(time, dueAt + STALL), this.lookedAt);
    const wasInDoubt = this.lookedAt >= this.until;
    if (wasInDoubt) this.doubted += ranUntil - this.lookedAt;
    else this.running += ranUntil - this.lookedAt;
    this.lookedAt = time;
    if (time < this.until) return false;
    // An instance that ran for half its timeout has had its chance.
    return wasInDoubt ? this.doubted >= DOUBT : this.running >= Math.min(this.timeout, DEFAULT_TIMEOUT) / 2;
  }
}
