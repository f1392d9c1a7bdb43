import { HttpStatus } from '@nestjs/common';
import { LockError, type LockErrorCode } from '../../core/api/errors.js';

/** All that a client may learn of a lock error. Its own message names the key, and may name a holder or a server. */
export interface PublicError {
  readonly statusCode: number;
  readonly code: LockErrorCode;
  readonly message: string;
}

const PUBLIC: Record<LockErrorCode, Omit<PublicError, 'code'>> = {
  LOCK_BUSY: { statusCode: HttpStatus.CONFLICT, message: 'The resource is busy. Try again shortly.' },
  LOCK_UNAVAILABLE: { statusCode: HttpStatus.SERVICE_UNAVAILABLE, message: 'The resource cannot be locked just now.' },
  LOCK_LOST: { statusCode: HttpStatus.INTERNAL_SERVER_ERROR, message: 'The lock was lost before the work ended.' },
  LOCK_USAGE: { statusCode: HttpStatus.INTERNAL_SERVER_ERROR, message: 'Internal server error' },
};

const originals = new WeakMap<object, LockError>();

// Nest picks a filter with `instanceof`, and one prototype chain cannot satisfy both `@Catch(HttpException)` and
// `@Catch(LockBusyError)`. So a stand-in also counts as an instance of its original's classes.
Object.defineProperty(LockError, Symbol.hasInstance, {
  value(this: typeof LockError, value: object): boolean {
    return this.prototype.isPrototypeOf(originals.get(value) ?? value);
  },
});

/** Whether this is a lock error as it was thrown, which no client may see. */
export function isUnmasked(error: unknown): error is LockError {
  return LockError.prototype.isPrototypeOf(error as object);
}

/**
 * Makes the exception that a transport gets in place of `error`. Filters can read the error's fields on it, and the
 * error itself in `cause`. Those are not enumerable, so a filter that serializes the exception does not send them.
 */
export function standIn(error: LockError, toException: (body: PublicError) => Error): Error {
  const { statusCode, message } = PUBLIC[error.code];
  const exception = toException({ statusCode, code: error.code, message });
  const hide = (name: string, value: unknown): unknown =>
    Object.defineProperty(exception, name, { value, enumerable: false, writable: true, configurable: true });
  for (const name of Object.getOwnPropertyNames(error)) {
    if (!(name in exception)) hide(name, Reflect.get(error, name));
  }
  hide('cause', error);
  originals.set(exception, error);
  return exception;
}
