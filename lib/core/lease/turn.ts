import type { Lease } from './lease.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import { TOKENS_PER_GRANT } from '../store/lock-store.js';
import type { Timer, TimerHeap } from '../runtime/timer-heap.js';

/** For this many milliseconds a lease passes from caller to caller. Then other processes have their turn. */
export const TURN = 5;

/** A deep queue gets this much longer to run empty. Nobody returns meanwhile, so nobody is served twice in it. */
const OVERTIME = 3;

/** If a later holder stays this long, an early renewal shows its token to `inspect`. */
const SHOW_TOKEN = 100;

/** With no more than this many waiters, callers return at once, in time to queue again within the turn. */
const FEW_WAITERS = 2;

/** Whether a caller on these options can take the lease over as it is. */
export function canPass(lease: Lease, { kind, ttl, renew, minHold }: ResolvedOptions, time: number): boolean {
  const endsAt = lease.turn?.endsAt ?? lease.turnEndsAt;
  if (time >= endsAt || lease.token >= lease.firstToken + TOKENS_PER_GRANT) return false;
  if (kind === 'read' || minHold > 0 || lease.keepUntil > time) return false;
  return kind === lease.kind && ttl === lease.ttl && renew === lease.renews;
}

/** Readies an exclusive lease for the first of this many waiters. */
export function passOn(lease: Lease, waiting: number, time: number): void {
  const { backgroundTimers, deadlines } = lease.runtime;
  if (lease.token++ === lease.firstToken) backgroundTimers.set(lease, Math.min(lease.dueAt, time + SHOW_TOKEN));
  if (waiting > FEW_WAITERS || time >= lease.turnEndsAt) {
    lease.turn ??= new Turn(deadlines, lease.turnEndsAt + OVERTIME);
  } else {
    lease.turn?.onTimer();
    lease.turn = undefined;
  }
}

/**
 * The callers who have passed the lock on during a turn. While others still queue, they return only at its end:
 * what they do next, such as writing a response, then runs while another process has the lock and not during this turn.
 */
export class Turn implements Timer {
  dueAt = 0;
  heapIndex = -1;
  private returns: (() => void)[] = [];

  constructor(
    private readonly deadlines: TimerHeap,
    readonly endsAt: number,
  ) {}

  defer(resume: () => void): void {
    if (this.returns.push(resume) === 1) this.deadlines.set(this, this.endsAt + 1);
  }

  /** Lets them all return. */
  onTimer(): void {
    const { returns } = this;
    if (returns.length === 0) return;
    this.returns = [];
    this.deadlines.cancel(this);
    for (const resume of returns) resume();
  }
}
