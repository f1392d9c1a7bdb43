import { setTimeout as sleep } from 'node:timers/promises';

/** A critical section that records how many callers were inside at once. */
export class Room {
  inside = 0;
  peak = 0;
  visits = 0;

  /** Stays for some milliseconds, or until a promise settles. */
  async visit(stay: number | Promise<unknown> = 2): Promise<void> {
    this.visits++;
    this.peak = Math.max(this.peak, ++this.inside);
    await (typeof stay === 'number' ? sleep(stay) : stay);
    this.inside--;
  }
}
