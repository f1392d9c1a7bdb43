import { POLL } from '../store/timing.js';

/** The most shared claims that one process makes on one key at a time. */
const MAX_CLAIMS = 64;

/**
 * How many shared claims a process makes on a key at a time. One place in the store's queue is enough while the key is
 * busy, unless it moves quickly. Readers and permits then queue side by side, so that they enter together: with one
 * place, each turn of a writer would let a single reader in, and each permit would cost three requests.
 */
export class ClaimWindow {
  width = MAX_CLAIMS;
  /** When the last turn began in which a permit served several callers. */
  private turnStartedAt = -Infinity;
  private readAt = -Infinity;
  private busyAt = -Infinity;

  grantedAtOnce(): void {
    this.width = Math.min(4 * this.width, MAX_CLAIMS);
  }

  readerEntered(time: number): void {
    this.readAt = time;
    this.width = MAX_CLAIMS;
  }

  /** The extra places end at their first poll, so a long wait costs the store no more for them. */
  busy(time: number): void {
    this.busyAt = time;
    if (time >= Math.max(this.turnStartedAt, this.readAt) + POLL) this.width = 1;
  }

  wasBusy(time: number): boolean {
    return time < this.busyAt + POLL;
  }

  /** A permit that served several callers has ended. */
  turnEnded(startedAt: number, time: number): void {
    if (time >= startedAt + POLL) return;
    this.turnStartedAt = startedAt;
    this.width = MAX_CLAIMS;
  }

  /** Whether a turn has come since that claim was made. The process then goes to the back of the queue with all its claims. */
  hasHadTurn(claimedAt: number): boolean {
    return claimedAt < this.turnStartedAt;
  }
}
