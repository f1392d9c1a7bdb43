import { LockBusyError, LockUnavailableError } from '../api/errors.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import { closingError, type LockRuntime } from '../instance/lock-runtime.js';
import type { Linked } from '../runtime/list.js';
import type { Timer } from '../runtime/timer-heap.js';
import type { Busy } from '../store/lock-store.js';
import { ANSWER_TIME, LAST_LOOK, RETRY } from '../store/timing.js';
import { unwatchAbort, watchAbort, type Abortable } from './abort-watch.js';
import { busyError, ownerOf } from './busy-error.js';

const MAX_WAITERS = 100_000;

/** For callers who turn a busy error into null, so nobody reads its message. */
const UNSEEN = new LockBusyError('');

/**
 * One call's request for one key. All the keys of a call share `since`, and so its deadline. Neither answer may run
 * a user's code before it returns, so a queue is never entered again in the middle of a change.
 */
export interface LockRequest<T> {
  readonly options: ResolvedOptions;
  readonly since: number;
  /** Whether the caller learns only that the key is busy, so that no account of it is needed. */
  readonly dropsBusyError?: boolean;
  /** `time` is missing for a re-entry that has had no need of the clock. */
  grant(value: T, time?: number): void;
  reject(error: unknown): void;
  /** A better account than the usual one of why the wait failed, if there is one. */
  busyError?(key: string): LockBusyError | undefined;
  /** The keys that the caller holds already. */
  heldKeys(): readonly string[];
}

/** What a waiter queues in. */
export interface WaitQueue<T> {
  readonly key: string;
  /** Whether the queue turns its waiters away as the app closes. */
  readonly closing: boolean;
  /** What keeps the queue from moving: a holder, a store that gives no answer, or nothing yet known. */
  blockedBy(time: number): Busy | Error | undefined;
  /** Asks for `checkDeadline` as soon as a holder is known to be in the way. */
  markOverdue?(waiter: Waiter<T>): void;
  /** Only unlinks the waiter. */
  remove(waiter: Waiter<T>): void;
  /** Catches up after a waiter has left of its own accord. */
  reconcile?(time: number): void;
}

/** The error for a caller who finds this many others waiting, if they are too many. */
export function queueFullError(key: string, waiting: number): LockBusyError | undefined {
  if (waiting < MAX_WAITERS) return undefined;
  return new LockBusyError(`is busy: ${MAX_WAITERS} callers in this process already wait for it`, { key });
}

/**
 * A caller in a queue: it decides when the wait is over, and whether that means busy or unavailable.
 * The queue calls `grant`, `reject` and `checkDeadline`, and then reconciles itself. The other methods do that for it.
 */
export class Waiter<T> implements Timer, Abortable, Linked<Waiter<T>> {
  previous: Waiter<T> | undefined;
  next: Waiter<T> | undefined;
  dueAt = 0;
  heapIndex = -1;
  readonly options: ResolvedOptions;
  private waiting = true;
  private hadLastLook = false;

  constructor(
    private readonly runtime: LockRuntime,
    private readonly queue: WaitQueue<T>,
    private readonly request: LockRequest<T>,
  ) {
    this.options = request.options;
    if (this.options.signal) watchAbort(this.options.signal, this);
  }

  /** Ends the wait if it is over, and otherwise sets the timer for when it may be. */
  checkDeadline(time: number): void {
    if (!this.waiting) return;
    const { queue, request, options } = this;
    const { deadlines } = this.runtime;
    const { key } = queue;
    const deadline = request.since + options.wait;
    if (time < deadline && !queue.closing) return deadlines.set(this, Math.ceil(deadline));

    const blocker = queue.blockedBy(time);
    const answerDue = request.since + ANSWER_TIME;
    if (blocker && queue.closing) return this.reject(closingError(key));
    if (blocker && 'status' in blocker) return this.refuse(blocker);
    if (blocker && time >= answerDue) {
      if (this.hadLastLook) {
        return this.reject(new LockUnavailableError(`is unavailable: ${blocker.message}`, { key, cause: blocker }));
      }
      // After a stall the answer may be in the socket already, so I/O gets a turn before the verdict.
      this.hadLastLook = true;
      deadlines.set(this, time + LAST_LOOK);
    } else deadlines.set(this, time < answerDue && !queue.closing ? Math.ceil(answerDue) : time + RETRY);
    queue.markOverdue?.(this);
  }

  grant(value: T, time: number): void {
    if (this.leave()) this.request.grant(value, time);
  }

  reject(reason: unknown): void {
    if (this.leave()) this.request.reject(reason);
  }

  /** Ends the wait as busy. */
  refuse(busy: Busy): void {
    const { request } = this;
    if (request.dropsBusyError) return this.reject(UNSEEN);
    const { key } = this.queue;
    const own = busy.foreign || busy.cooling ? undefined : request.busyError?.(key);
    if (own) own.holder = ownerOf(busy);
    this.reject(own ?? busyError(key, busy, this.options.wait, request.heldKeys()));
  }

  onTimer(time: number): void {
    this.checkDeadline(time);
    if (!this.waiting) this.queue.reconcile?.(time);
  }

  abort(reason: unknown): void {
    this.reject(reason);
    this.queue.reconcile?.(this.runtime.clock.now());
  }

  /** Leaves with no answer, to wait somewhere else. */
  withdraw(): void {
    if (this.leave()) this.queue.reconcile?.(this.runtime.clock.now());
  }

  private leave(): boolean {
    if (!this.waiting) return false;
    this.waiting = false;
    this.runtime.deadlines.cancel(this);
    if (this.options.signal) unwatchAbort(this.options.signal, this);
    this.queue.remove(this);
    return true;
  }
}
