import { unwatchAbort, watchAbort, type Abortable } from './abort-watch.js';
import { LockBusyError, LockUnavailableError } from '../api/errors.js';
import type { Linked } from '../runtime/list.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import type { Busy } from '../store/lock-store.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Timer } from '../runtime/timer-heap.js';

const MAX_WAITERS = 100_000;

/** However short the wait, the store gets this long to give a usable answer. */
export const ANSWER_TIME = 3000;

/** How often a waiter looks again when its wait is over but an answer is about to come. */
const LOOK_AGAIN = 100;

/** Longer than one run of timers. */
const RETHINK = 10;

/** One call's request for a lock. All the keys of a call share `since`, and so its deadline. */
export interface LockRequest<T> {
  readonly options: ResolvedOptions;
  readonly since: number;
  grant(value: T): void;
  reject(error: unknown): void;
}

/** What a waiter queues in. */
export interface WaitQueue<T> {
  readonly key: string;
  /** Whether the queue turns its waiters away as the app closes. */
  readonly closing: boolean;
  /** What keeps the queue from moving: a holder, a store that gives no answer, or nothing yet known. */
  blockedBy(time: number): Busy | Error | undefined;
  /** Asks for `check` as soon as a holder is known to be in the way. */
  markOverdue?(waiter: Waiter<T>): void;
  remove(waiter: Waiter<T>): void;
}

/** The error for a caller who finds this many others waiting, if they are too many. */
export function queueFullError(key: string, waiting: number): LockBusyError | undefined {
  if (waiting < MAX_WAITERS) return undefined;
  return new LockBusyError(`is busy: ${MAX_WAITERS} callers in this process already wait for it`, { key });
}

export function closingError(key?: string): LockUnavailableError {
  const subject = key === undefined ? 'Locks are' : 'is';
  return new LockUnavailableError(`${subject} unavailable: the app is closing`, { key });
}

/** It has no stack, which would mostly show a timer or a socket, and cost three times as much as the attempt. */
function busyError(key: string, reason: string): LockBusyError {
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', 0);
  const error = new LockBusyError(`is busy: ${reason}`, { key });
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  return error;
}

/** A caller in a queue: it decides when the wait is over, and whether that means busy or unavailable. */
export class Waiter<T> implements Timer, Abortable, Linked<Waiter<T>> {
  previous: Waiter<T> | undefined;
  next: Waiter<T> | undefined;
  dueAt = 0;
  heapIndex = -1;
  readonly options: ResolvedOptions;
  private waiting = true;
  private doubted = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly queue: WaitQueue<T>,
    private readonly request: LockRequest<T>,
  ) {
    this.options = request.options;
    if (this.options.signal) watchAbort(this.options.signal, this);
  }

  /** Ends the wait if it is over, and otherwise sets the timer for when it may be. */
  onTimer(time: number): void {
    if (!this.waiting) return;
    const { queue, request } = this;
    const { key } = queue;
    const deadline = request.since + this.options.wait;
    if (time < deadline && !queue.closing) return this.runtime.deadlines.set(this, deadline);

    const blocker = queue.blockedBy(time);
    const answerDue = request.since + ANSWER_TIME;
    if (blocker && queue.closing) return this.abort(closingError(key));
    if (blocker && 'status' in blocker) {
      const reason = blocker.foreign
        ? "its Redis key holds a foreign value (another library's lock, or data), which is never altered"
        : `someone else held it for the whole wait of ${this.options.wait} ms`;
      return this.abort(busyError(key, reason));
    }
    if (blocker && time >= answerDue) {
      // After a stall the answer may be in the socket already, so I/O gets a turn before the verdict.
      if (!this.doubted) {
        this.doubted = true;
        queue.markOverdue?.(this);
        return this.runtime.deadlines.set(this, time + RETHINK);
      }
      return this.abort(new LockUnavailableError(`is unavailable: ${blocker.message}`, { key, cause: blocker }));
    }
    queue.markOverdue?.(this);
    this.runtime.deadlines.set(this, time < answerDue && !queue.closing ? answerDue : time + LOOK_AGAIN);
  }

  grant(value: T): void {
    if (this.leave()) this.request.grant(value);
  }

  abort(reason: unknown): void {
    if (this.leave()) this.request.reject(reason);
  }

  /** Leaves the queue with no answer, to wait somewhere else. */
  withdraw(): void {
    this.leave();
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
