import type { LockOwner } from './lock-info.js';
import { quote } from './quote.js';

/** One key, or several that are locked together. */
export type LockKey = string | readonly string[];

export type LockErrorCode = 'LOCK_BUSY' | 'LOCK_UNAVAILABLE' | 'LOCK_LOST' | 'LOCK_USAGE';

interface LockErrorDetails {
  readonly key?: string;
  readonly cause?: unknown;
}

/** The base of every error that this library throws. */
export abstract class LockError extends Error {
  /** Stable across releases, unlike the message. */
  abstract readonly code: LockErrorCode;
  /** The key concerned. Of several keys, the one that failed. */
  readonly key: string | undefined;

  constructor(message: string, { key, cause }: LockErrorDetails = {}) {
    super(key === undefined ? message : `Lock ${quote(key)} ${message}`, { cause });
    this.key = key;
  }
}

/** Someone else held the lock for the whole wait. */
export class LockBusyError extends LockError {
  override readonly name = 'LockBusyError';
  readonly code = 'LOCK_BUSY';
  /** One of the holders, where known. */
  holder: LockOwner | undefined;
}

/** Redis gave no usable answer in time, or the app is closing. */
export class LockUnavailableError extends LockError {
  override readonly name = 'LockUnavailableError';
  readonly code = 'LOCK_UNAVAILABLE';
}

/** The lock can no longer be trusted: someone else may have entered. */
export class LockLostError extends LockError {
  override readonly name = 'LockLostError';
  readonly code = 'LOCK_LOST';
  /** What the work returned, when it finished although the lock was lost. Not enumerable, so logs leave it out. */
  declare readonly result?: unknown;
}

/** A bad key, option or configuration. */
export class LockUsageError extends LockError {
  override readonly name = 'LockUsageError';
  readonly code = 'LOCK_USAGE';
}
