import { now, systemClock, type Timeout } from '../../core/runtime/clock.js';
import { LockUsageError } from '../../core/api/errors.js';
import type { Claim, LeaseAnswer } from '../../core/store/lock-store.js';
import { LONGEST_RETRY } from '../../core/store/timing.js';
import type { RedisConnection } from '../redis/redis-connection.js';

interface Missed {
  readonly claim: Claim;
  readonly keepUntil: number;
  /** By then the node has forgotten the claim by itself. */
  readonly expiresAt: number;
}

/** The releases that one node has missed. Left there, they would block a free key once another node fails. */
export class Backlog {
  private missed: Missed[] = [];
  private timeout: Timeout | undefined;
  private closed = false;

  constructor(private readonly node: () => RedisConnection) {}

  /** Keeps a release whose answer was this, if it has to be repeated. */
  note(answer: LeaseAnswer, missed: Missed): void {
    if (answer.status !== 'failed' || answer.error instanceof LockUsageError || this.closed || now() > missed.expiresAt) return;
    this.missed.push(missed);
    (this.timeout ??= systemClock.setTimeout(() => this.repeat(), LONGEST_RETRY)).unref();
  }

  repeat(): void {
    const { missed } = this;
    this.timeout?.cancel();
    this.timeout = undefined;
    this.missed = [];
    for (const one of missed) {
      this.node().release(one.claim, Math.max(Math.ceil(one.keepUntil - now()), 0), (answer) => this.note(answer, one));
    }
  }

  close(): void {
    this.closed = true;
    this.timeout?.cancel();
  }
}
