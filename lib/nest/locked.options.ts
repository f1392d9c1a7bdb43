import { inspect } from 'node:util';
import type { ExecutionContext } from '@nestjs/common';
import type { Observable } from 'rxjs';
import { type LockBusyError, type LockKey, LockUsageError } from '../core/api/errors.js';
import { invalidValue } from '../core/api/invalid-value.js';
import { checkKey } from '../core/api/lock-key.js';
import { checkOptions, MAX_LABEL, type LockOptions } from '../core/api/lock-options.js';

/** What a `@Locked` method returns: a synchronous one cannot wait for a lock. */
export type Deferred = PromiseLike<unknown> | Observable<unknown>;

/** What may stand in for the result of a method that returns `Result`. */
type StandIn<Result> =
  Result extends PromiseLike<infer Value>
    ? Value | PromiseLike<Value>
    : Result extends Observable<infer Value>
      ? Value | PromiseLike<Value> | Observable<Value>
      : never;

/** A function of the method's arguments (after pipes), of the request if there is one, and of `this`. */
type PerCall<Args, Instance, T> = (args: Args, context: ExecutionContext | undefined, instance: Instance) => T;

export interface LockedOptions<
  Args extends unknown[] = unknown[],
  Instance extends object = object,
  Result extends Deferred = Deferred,
> extends Omit<LockOptions, 'signal'> {
  /** A key, or a function of the method's arguments (after pipes), the request if there is one, and the instance. */
  readonly key: LockKey | PerCall<Args, Instance, LockKey>;
  /** Options for one call, over the fixed ones. They may include a `signal`. */
  readonly options?: PerCall<Args, Instance, LockOptions | undefined>;
  /**
   * What a call does when the lock is busy. With `'skip'` it gives `undefined`, and `wait` defaults to 0.
   * With a function it gives what that returns or throws, once `wait` has ended. Default: `'throw'`.
   */
  readonly onBusy?: 'throw' | 'skip' | ((error: LockBusyError, args: Args, instance: Instance) => StandIn<Result>);
}

/** The decorator's options, checked once and shared by every call. */
export interface LockPlan {
  readonly key: LockedOptions['key'];
  readonly fixed: LockOptions;
  readonly perCall: LockedOptions['options'];
  readonly onBusy: ((error: LockBusyError, args: unknown[], instance: object) => unknown) | undefined;
}

/** `@Locked` labels a lock with its method, unless it is given a label. */
export function labelled(plan: LockPlan, method: string): LockPlan {
  return { ...plan, fixed: { ...plan.fixed, label: plan.fixed.label ?? method.slice(0, MAX_LABEL) } };
}

export function planLock(given: LockedOptions): LockPlan {
  if (typeof given !== 'object' || given === null || given.key === undefined) {
    throw new LockUsageError(`@Locked needs a key, as in @Locked({ key: 'report' }), but got ${inspect(given)}`);
  }
  const { key, onBusy = 'throw', options: perCall, ...fixed } = given;
  if (typeof key !== 'function') checkKey(key);
  if (onBusy !== 'throw' && onBusy !== 'skip' && typeof onBusy !== 'function') {
    throw new LockUsageError(`onBusy must be 'throw' or 'skip', or a function, but got ${inspect(onBusy)}`);
  }
  if (perCall !== undefined && typeof perCall !== 'function') {
    throw invalidValue('options', perCall, 'a function of the call; fixed options go beside key');
  }
  if ('signal' in fixed) {
    throw new LockUsageError(
      '@Locked takes no signal of its own, since every call would share it. Use options: () => ({ signal })',
    );
  }
  checkOptions(fixed);
  if (onBusy === 'skip') return { key, perCall, fixed: { ...fixed, wait: fixed.wait ?? 0 }, onBusy: () => undefined };
  return { key, perCall, fixed, onBusy: onBusy === 'throw' ? undefined : onBusy };
}

/** The fixed options, with those of one call over them. One that the call leaves unset keeps its fixed value. */
export function overlay(fixed: LockOptions, given: LockOptions | undefined): LockOptions {
  if (given == null) return fixed;
  // A promise has no option in it, so the lock would silently be of another kind than the one meant.
  if (typeof given !== 'object' || 'then' in given) {
    throw invalidValue('The result of options', given, 'an object of lock options, and not a promise');
  }
  const options: Record<string, unknown> = { ...fixed };
  for (const [name, value] of Object.entries(given)) if (value != null) options[name] = value;
  return options;
}
