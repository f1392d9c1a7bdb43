import { LockBusyError, type LockKey } from '../core/api/errors.js';
import type { LockHandle } from '../core/api/lock-handle.js';
import type { LockOptions } from '../core/api/lock-options.js';
import type { Handle } from '../core/manager/handle.js';
import type { LockManager } from '../core/manager/lock-manager.js';
import { currentLockRequest } from './lock-request.js';
import { type LockPlan, overlay } from './locked.options.js';

/** The lock of one call to a `@Locked` method. Key and options are worked out once, however often it is then taken. */
export class LockedCall {
  readonly key: LockKey;
  readonly options: LockOptions;

  constructor(
    private readonly locks: LockManager,
    private readonly plan: LockPlan,
    private readonly args: unknown[],
    private readonly instance: object,
  ) {
    const { key, fixed, perCall } = plan;
    const context = currentLockRequest()?.context;
    this.key = typeof key === 'function' ? key(args, context, instance) : key;
    this.options = perCall ? overlay(fixed, perCall(args, context, instance)) : fixed;
  }

  /** Runs `fn` under the lock, or gives what `onBusy` gives. A `signal` replaces the call's own. */
  run(fn: (lock: Handle) => Promise<unknown>, signal?: AbortSignal): Promise<unknown> {
    const work = fn as (lock: LockHandle) => Promise<unknown>;
    const options = signal ? { ...this.options, signal } : this.options;
    const { onBusy } = this.plan;
    if (!onBusy) return this.locks.withLock(this.key, options, work);

    let entered = false;
    return this.locks
      .withLock(this.key, options, (lock) => {
        entered = true;
        return work(lock);
      })
      .catch((error: unknown) => {
        // Once the work has begun, a busy error is about some other lock, and is the method's own failure.
        if (entered || !(error instanceof LockBusyError)) throw error;
        return onBusy(error, this.args, this.instance);
      });
  }
}
