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
  /** With `limit`: how many permits this call takes, all or none. Default: 1. */
  readonly permits?: number;
  /** After a success the key stays taken this long, and whoever asks for it is told busy at once. Default: 0. */
  readonly cooldown?: Duration;
  /** Up to 200 characters that say who holds the lock, for `inspect`, `list` and the busy error. */
  readonly label?: string;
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
  readonly permits: number;
  readonly cooldown: number;
  readonly label: string | undefined;
  readonly ttl: number;
  readonly wait: number;
  readonly renew: boolean;
  readonly minHold: number;
  readonly maxHold: number;
  readonly reentrant: boolean;
  readonly signal: AbortSignal | undefined;
}

const NAMES = new Set('ttl wait renew signal mode limit permits minHold maxHold cooldown label reentrant'.split(' '));

export const MAX_LABEL = 200;

export const DEFAULT_OPTIONS: ResolvedOptions = {
  kind: 'write',
  permits: 1,
  cooldown: 0,
  label: undefined,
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
  const { ttl, wait, renew, minHold, maxHold, reentrant, signal, permits, cooldown, label } = options;
  if (signal != null && typeof signal.addEventListener !== 'function')
    throw invalidValue('signal', signal, 'an AbortSignal');
  const kind = toKind(options);
  return {
    kind,
    permits: permits == null ? 1 : toPermits(permits, kind),
    cooldown: cooldown == null ? 0 : toMilliseconds('cooldown', cooldown, 0),
    label: label == null ? undefined : toLabel(label),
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
  const count = toCount('limit', limit);
  if (mode === 'read') throw new LockUsageError("limit cannot be used with mode 'read'. Remove one of them");
  return count;
}

function toPermits(value: unknown, limit: Kind): number {
  const permits = toCount('permits', value);
  if (typeof limit !== 'number') throw new LockUsageError('permits needs a limit, which says how many there are');
  if (permits > limit) throw invalidValue('permits', value, `at most the limit of ${limit}, or it could never be granted`);
  return permits;
}

function toCount(name: string, value: unknown): number {
  const count = (typeof value === 'string' ? Number(value) : value) as number;
  if (!Number.isInteger(count) || count < 1 || count >= 2 ** 31) throw invalidValue(name, value, 'a whole number from 1');
  return count;
}

function toLabel(value: unknown): string | undefined {
  if (typeof value !== 'string') throw invalidValue('label', value, 'a string');
  // A character may take two code units.
  if (value.length > MAX_LABEL && (value.length > 2 * MAX_LABEL || [...value].length > MAX_LABEL)) {
    throw invalidValue('label', value, `at most ${MAX_LABEL} characters`);
  }
  return value.toWellFormed() || undefined;
}

/** Whether a lease that was granted as `a` serves a caller with these options as well. */
export function sameLease(a: Pick<ResolvedOptions, 'kind' | 'permits' | 'ttl' | 'minHold'>, b: ResolvedOptions): boolean {
  return a.kind === b.kind && a.permits === b.permits && a.ttl === b.ttl && a.minHold === b.minHold;
}
