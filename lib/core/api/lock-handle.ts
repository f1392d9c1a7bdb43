/// <reference lib="esnext.disposable" preserve="true" />
import type { Duration } from './duration.js';

/** A lock that is held. */
export interface LockHandle extends AsyncDisposable {
  /** The fencing token: a safe integer, larger for each new holder of the key. Of several keys, the first one's. */
  readonly token: number;
  /** Aborts with a `LockLostError` as soon as the lock can no longer be trusted. */
  readonly signal: AbortSignal;
  /** The fencing token of one of several keys. */
  tokenOf(key: string): number;
  /** Throws a `LockLostError` unless the lock is held. It reads the clock, so it is right straight after a stall. */
  assertHeld(): void;
  /** Makes the lease last at least `ttl` from now. Later renewals use that `ttl` too. */
  extend(ttl: Duration): Promise<void>;
  /**
   * Frees the lock, and does nothing the second time. Rejects with a `LockLostError` only for a loss that
   * neither `signal` nor `assertHeld()` has reported.
   */
  release(): Promise<void>;
  /**
   * Ends this handle, and keeps the key taken for `ttl`, whatever becomes of this app. Resolves with a receipt, which
   * `LockService.resume` turns into a handle in any instance, once.
   */
  handOver(ttl: Duration): Promise<string>;
  /** Runs `fn` inside this hold, so that it re-enters. */
  run<T>(fn: (lock: LockHandle) => T): T;
}
