import type { LockEvents } from '../api/lock-events.js';
import type { LockLogger, StoreConnection } from '../store/lock-store.js';
import type { TimerHeap } from './timer-heap.js';

/** What the queues, leases and handles of one app instance share. */
export interface Runtime {
  readonly connection: StoreConnection;
  readonly logger: LockLogger;
  readonly events: LockEvents;
  /** Waiters' deadlines. A caller is owed an answer, so these keep the process alive. */
  readonly deadlines: TimerHeap;
  /** Polls, renewals and retries. */
  readonly backgroundTimers: TimerHeap;
  /** The app has started to close, so nobody waits any more. */
  readonly draining: boolean;
  longestLease: number;
  nextId(): number;
  /** Counts a key in use or a release on its way, which closing waits for. */
  workStarted(): void;
  workEnded(): void;
}
