import { types } from 'node:util';
import { isObservable, throwError } from 'rxjs';
import { LockedCall } from './locked-call.js';
import { keyWarning } from './locked-key-warning.js';
import { lockPromise } from './locked-promise.js';
import { lockStream } from './locked-stream.js';
import type { LockPlan } from './locked.options.js';
import { promiseOrStream } from './promise-or-stream.js';
import { findService } from './service-lookup.js';

export type Method = (this: object | undefined, ...args: unknown[]) => unknown;

/** A promise starts at the call and an Observable at each subscription, so the kind decides when to lock. */
type Kind = 'promise' | 'stream' | 'unknown';

/** Wraps `method` so that it only ever runs under the lock. `returnType` is the one that the compiler recorded. */
export function lockMethod(method: Method, name: string, plan: LockPlan, returnType: unknown): Method {
  let kind = declaredKind(method, returnType);
  const warnOfKey = keyWarning(name);

  return function (...args) {
    let call: LockedCall;
    try {
      call = new LockedCall(findService(this, name), plan, args, this!);
      warnOfKey(call.key);
    } catch (error) {
      return failure(kind, error);
    }
    const invoke = (): unknown => {
      const result = method.apply(this, args);
      if (kind === 'unknown') kind = observedKind(result);
      return result;
    };
    if (kind === 'promise') return lockPromise(call, invoke);
    const stream = lockStream(call, invoke);
    return kind === 'stream' ? stream : promiseOrStream(lockPromise(call, invoke), stream);
  };
}

function declaredKind(method: Method, returnType: unknown): Kind {
  if (typeof returnType === 'function' && isObservable(returnType.prototype)) return 'stream';
  return returnType === Promise || types.isAsyncFunction(method) ? 'promise' : 'unknown';
}

function observedKind(result: unknown): Kind {
  if (!isObservable(result)) return 'promise';
  // It came from another @Locked method, which does not know yet either.
  return 'then' in result ? 'unknown' : 'stream';
}

function failure(kind: Kind, error: unknown): unknown {
  if (kind === 'promise') return Promise.reject(error);
  const stream = throwError(() => error);
  return kind === 'stream' ? stream : promiseOrStream(Promise.reject(error), stream);
}
