import { toMilliseconds, type Duration } from './duration.js';
import { LockUsageError } from './errors.js';
import type { Kind } from '../store/lock-store.js';
import { DEFAULT_TIME, MIN_TTL } from '../store/timing.js';
import { invalidValue } from './invalid-value.js';

export type { Duration };

export interface LockOptions {
  /** The lease: how long the lock outlives a crashed holder. At least 100 ms. Default: the module's, 10 s. */
  readonly ttl?: Duration;
  /** The longest wait. `0` is one attempt, and `Infinity` is allowed. Default: the module's, 10 s. */
  readonly wait?: Duration;
  /** `false` gives a fixed lease. By default the lease is renewed every third of `ttl`. */
  readonly renew?: boolean;
  /** Cancels the wait, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  /** `'write'` (the default) is exclusive, and `'read'` is shared with other readers. */
  readonly mode?: 'write' | 'read';
  /** Makes the lock a semaphore with this many holders. */
  readonly limit?: number;
  /** The lock stays taken at least this long after the grant, without delaying the caller. Default: 0. */
  readonly minHold?: Duration;
  /** After this long the signal aborts and the lock is given up. Default: never. */
  readonly maxHold?: Duration;
  /** `false`: this call never re-enters, and waits like anyone. Default: the module's, `true`. */
  readonly reentrant?: boolean;
}

export interface LockSettings {
  /** The default lease. Default: 10 s. */
  readonly ttl?: Duration;
  /** The default longest wait. Default: 10 s. */
  readonly wait?: Duration;
  /** How long holders may go on once the app starts to close. Default: 10 s. */
  readonly shutdownTimeout?: Duration;
  /** Whether code inside a hold may take the same key again. Default: `true`. */
  readonly reentrant?: boolean;
  /** Called in the caller's context for each lock, which then stays held until the promise settles. */
  readonly releaseAfter?: () => PromiseLike<unknown> | undefined;
}

/** The options of one lock, checked and complete. Times are milliseconds. */
export interface ResolvedOptions {
  readonly kind: Kind;
  readonly ttl: number;
  readonly wait: number;
  readonly renew: boolean;
  readonly minHold: number;
  readonly maxHold: number;
  readonly reentrant: boolean;
  readonly signal: AbortSignal | undefined;
}

const NAMES = new Set(['ttl', 'wait', 'renew', 'signal', 'mode', 'limit', 'minHold', 'maxHold', 'reentrant']);

export const DEFAULT_OPTIONS: ResolvedOptions = {
  kind: 'write',
  ttl: DEFAULT_TIME,
  wait: DEFAULT_TIME,
  renew: true,
  minHold: 0,
  maxHold: Infinity,
  reentrant: true,
  signal: undefined,
};

export function toTtl(value: unknown): number {
  return toMilliseconds('ttl', value, MIN_TTL);
}

export function resolveOptions(options: LockOptions | undefined, defaults: ResolvedOptions): ResolvedOptions {
  if (options === undefined) return defaults;
  if (typeof options !== 'object' || options === null) throw invalidValue('Lock options', options, 'an object');
  for (const name in options) {
    if (!NAMES.has(name)) throw invalidValue('A lock option', name, `one of ${[...NAMES].join(', ')}`);
  }
  const { ttl, wait, renew, minHold, maxHold, reentrant, signal } = options;
  if (signal != null && typeof signal.addEventListener !== 'function')
    throw invalidValue('signal', signal, 'an AbortSignal');
  return {
    kind: toKind(options),
    ttl: ttl == null ? defaults.ttl : toTtl(ttl),
    wait: wait == null ? defaults.wait : toMilliseconds('wait', wait, 0, true),
    renew: toBoolean('renew', renew ?? true),
    minHold: minHold == null ? 0 : toMilliseconds('minHold', minHold, 0),
    maxHold: maxHold == null ? Infinity : toMilliseconds('maxHold', maxHold, 1, true),
    reentrant: toBoolean('reentrant', reentrant ?? defaults.reentrant),
    signal: signal ?? undefined,
  };
}

/** Throws a `LockUsageError` for options that no lock could use. */
export function checkOptions(options: LockOptions): void {
  resolveOptions(options, DEFAULT_OPTIONS);
}

function toBoolean(name: string, value: unknown): boolean {
  if (typeof value !== 'boolean') throw invalidValue(name, value, 'true or false');
  return value;
}

function toKind({ mode, limit }: LockOptions): Kind {
  if (mode != null && mode !== 'write' && mode !== 'read') throw invalidValue('mode', mode, "'write' or 'read'");
  if (limit == null) return mode ?? 'write';
  const count = typeof limit === 'string' ? Number(limit) : limit;
  if (!Number.isInteger(count) || count < 1 || count >= 2 ** 31) {
    throw invalidValue('limit', limit, 'a whole number from 1');
  }
  if (mode === 'read') throw new LockUsageError("limit cannot be used with mode 'read'. Remove one of them");
  return count;
}

/** Whether a lease that was granted as `a` serves a caller with these options as well. */
export function sameLease(a: Pick<ResolvedOptions, 'kind' | 'ttl' | 'minHold'>, b: ResolvedOptions): boolean {
  return a.kind === b.kind && a.ttl === b.ttl && a.minHold === b.minHold;
}
