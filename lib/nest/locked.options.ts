import { inspect } from 'node:util';
import type { ExecutionContext } from '@nestjs/common';
import { type LockKey, LockUsageError } from '../core/api/errors.js';
import { checkKey } from '../core/api/lock-key.js';
import { checkOptions, type LockOptions } from '../core/api/lock-options.js';

export interface LockedOptions<Args extends unknown[] = unknown[]> extends Omit<LockOptions, 'signal'> {
  /** A key, or a function of the method's arguments (after pipes) and of the request, if there is one. */
  readonly key: LockKey | ((args: Args, context: ExecutionContext | undefined) => LockKey);
  /** With `'skip'`, a call that finds the lock busy gives `undefined`, and `wait` defaults to 0. Default `'throw'`. */
  readonly onBusy?: 'throw' | 'skip';
}

/** The decorator's options, checked once and shared by every call. */
export interface LockPlan {
  readonly key: LockedOptions['key'];
  readonly options: LockOptions;
  readonly skip: boolean;
}

export function planLock(given: LockedOptions): LockPlan {
  if (typeof given !== 'object' || given === null || given.key === undefined) {
    throw new LockUsageError(`@Locked needs a key, as in @Locked({ key: 'report' }), but got ${inspect(given)}`);
  }
  const { key, onBusy = 'throw', ...options } = given;
  if (typeof key !== 'function') checkKey(key);
  if (onBusy !== 'throw' && onBusy !== 'skip') {
    throw new LockUsageError(`onBusy must be 'throw' or 'skip', but got ${inspect(onBusy)}`);
  }
  if ('signal' in options) {
    throw new LockUsageError('@Locked takes no signal, since every call would share it. Use LockService.withLock');
  }
  checkOptions(options);
  const skip = onBusy === 'skip';
  return { key, skip, options: skip ? { ...options, wait: options.wait ?? 0 } : options };
}
