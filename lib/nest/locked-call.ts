import { LockBusyError, type LockKey } from '../core/api/errors.js';
import type { LockHandle } from '../core/api/lock-handle.js';
import type { Handle } from '../core/manager/handle.js';
import { currentLockRequest } from './lock-request.js';
import type { LockService } from './lock.service.js';
import type { LockPlan } from './locked.options.js';

/** The lock of one call to a `@Locked` method. The key is worked out once, however often the lock is then taken. */
export class LockedCall {
  private readonly key: LockKey;

  constructor(
    private readonly locks: LockService,
    private readonly plan: LockPlan,
    args: unknown[],
  ) {
    const { key } = plan;
    this.key = typeof key === 'function' ? key(args, currentLockRequest()?.context) : key;
  }

  /** Runs `fn` under the lock. Resolves to `undefined` if the lock is busy and the method skips. */
  run<T>(fn: (lock: Handle) => Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
    const work = fn as (lock: LockHandle) => Promise<T>;
    const options = signal ? { ...this.plan.options, signal } : this.plan.options;
    if (!this.plan.skip) return this.locks.withLock(this.key, options, work);

    let entered = false;
    return this.locks
      .withLock(this.key, options, (lock) => {
        entered = true;
        return work(lock);
      })
      .catch((error: unknown) => {
        // Once the work has begun, a busy error is about some other lock, and is the method's own failure.
        if (entered || !(error instanceof LockBusyError)) throw error;
        return undefined;
      });
  }
}
