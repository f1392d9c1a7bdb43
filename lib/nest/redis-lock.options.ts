import { inspect, isDeepStrictEqual } from 'node:util';
import { type LockError, LockUsageError } from '../core/api/errors.js';
import type { LockSettings } from '../core/api/lock-options.js';
import type { StoreOptions } from '../stores/create-store.js';

/** Exactly one of `redis`, `cluster`, `quorum` and `store` is required. */
export interface RedisLockOptions extends StoreOptions, LockSettings {
  /** What an HTTP route throws in place of a lock error. Return `undefined` to keep the default response. */
  readonly mapError?: (error: LockError) => unknown;
}

/** What `forRootAsync` expects of a `useClass` or `useExisting` provider. */
export interface RedisLockOptionsFactory {
  createRedisLockOptions(): RedisLockOptions | Promise<RedisLockOptions>;
}

const NAMES = Object.keys({
  redis: true,
  cluster: true,
  quorum: true,
  store: true,
  prefix: true,
  heartbeatTimeout: true,
  credentials: true,
  allowEviction: true,
  reentrant: true,
  releaseAfter: true,
  ttl: true,
  wait: true,
  shutdownTimeout: true,
  mapError: true,
} satisfies Record<keyof RedisLockOptions, true>);

/** Checks the shape only: the store and the core each check the values that they use. */
export function checkModuleOptions(options: RedisLockOptions): RedisLockOptions {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    // Only the type is shown, since a URL given by mistake may hold a password.
    const given = options === null ? 'null' : Array.isArray(options) ? 'an array' : typeof options;
    throw new LockUsageError(
      `RedisLockModule needs options such as forRoot({ redis: 'redis://host:6379' }), but got ${given}`,
    );
  }
  const unknown = Object.keys(options).find((name) => !NAMES.includes(name));
  if (unknown !== undefined) {
    throw new LockUsageError(`RedisLockModule has no option ${inspect(unknown)}. Its options are ${NAMES.join(', ')}`);
  }
  if (options.mapError !== undefined && typeof options.mapError !== 'function') {
    throw new LockUsageError(`mapError must be a function of the lock error, but got ${inspect(options.mapError)}`);
  }
  // An unset variable gives an empty string. Only for `prefix` is that a value.
  const given = NAMES.map((name) => [name, Reflect.get(options, name) as unknown] as const);
  return Object.fromEntries(given.filter(([name, value]) => value !== undefined && (value !== '' || name === 'prefix')));
}

const firstOptions = new WeakMap<object, RedisLockOptions>();

/** Refuses a second `forRoot` that differs from the first in `app`: which one a provider got would be chance. */
export function checkSameOptions(options: RedisLockOptions, app: object): RedisLockOptions {
  const first = firstOptions.get(app) ?? options;
  firstOptions.set(app, first);
  const differing = NAMES.filter((name) => !isSame(Reflect.get(first, name), Reflect.get(options, name)));
  if (differing.length === 0) return options;
  // Only names are shown, since a value may hold a password.
  throw new LockUsageError(
    `RedisLockModule.forRoot is imported twice in one app, with different values for ${differing.join(', ')}. ` +
      'Import it once, in the root module: it is global. Options such as ttl can be given for each lock',
  );
}

/** Settings are compared by value, and clients, stores and functions by identity. */
function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  const isData = Array.isArray(a) || ArrayBuffer.isView(a) || (a as object | undefined)?.constructor?.name === 'Object';
  return isData && isDeepStrictEqual(a, b);
}
