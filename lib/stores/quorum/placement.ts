import type { AcquireAnswer, HeldClaim, LeaseAnswer, TakeOverAnswer } from '../../core/store/lock-store.js';
import { majorityOf } from '../roster/majority.js';

type Answer = AcquireAnswer | LeaseAnswer | TakeOverAnswer;

/** Which of a quorum's nodes have one claim. A hold needs a majority that both stores it and is trusted. */
export class Placement {
  /** By node: until when it stores the hold, as far as this instance would put it back there. */
  readonly until: number[];
  /** By node: whether a request may have reached it, so that it is owed a release. */
  readonly touched: boolean[];
  /** An assertion that followed the release would take the key for nobody. */
  released = false;

  constructor(
    readonly id: number,
    size: number,
  ) {
    this.until = Array<number>(size).fill(0);
    this.touched = Array<boolean>(size).fill(false);
  }

  /** How many nodes store the hold until then. */
  count(until: number): number {
    let count = 0;
    for (const time of this.until) if (time >= until) count++;
    return count;
  }

  touch(index: number, answer: Answer): void {
    this.touched[index] ||= answer.status !== 'failed' || answer.sent;
  }

  /** Notes a node's answer to a request for a lease that lasts until `until`. */
  note(index: number, answer: Answer, until: number): void {
    this.touch(index, answer);
    if (answer.status === 'ok' || answer.status === 'granted') this.until[index] = Math.max(this.until[index]!, until);
    else if (answer.status !== 'failed') this.until[index] = 0;
  }

  /** The claim as one node has it. Losing it there loses the lock only if no majority is left. */
  share(claim: HeldClaim, index: number): HeldClaim {
    const { key, id, kind, permits, label, ttl, token, firstToken, keepUntil } = claim;
    const lose = (reason: string): void => {
      this.until[index] = 0;
      if (this.count(claim.expiresAt) < majorityOf(this.until.length)) claim.lose(reason);
    };
    return { key, id, kind, permits, label, ttl, token, firstToken, keepUntil, expiresAt: this.until[index]!, lose };
  }
}
