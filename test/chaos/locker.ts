import type { LockHandle, LockOptions, LockService } from 'nestjs-redis-lock';

export type Held = Pick<LockHandle, 'tokenOf' | 'signal' | 'assertHeld' | 'release'>;

/** The lock under test. */
export type Locker = (keys: string[], options: LockOptions) => Promise<Held>;

function realLocker(locks: LockService): Locker {
  return (keys, options) => locks.acquire(keys.length === 1 ? keys[0]! : keys, options);
}

function altered(locks: LockService, changes: (lock: Held) => Partial<Held>): Locker {
  return async (keys, options) => {
    const lock = await realLocker(locks)(keys, options);
    return {
      tokenOf: (key) => lock.tokenOf(key),
      signal: lock.signal,
      assertHeld: () => lock.assertHeld(),
      release: () => lock.release(),
      ...changes(lock),
    };
  };
}

/** The real lock, and broken ones by which the checker proves that it can fail. */
export const LOCKERS = {
  real: realLocker,
  'hides losses': (locks) => altered(locks, () => ({ signal: new AbortController().signal, assertHeld: () => {} })),
  'counts down': (locks) => altered(locks, (lock) => ({ tokenOf: (key) => 2 ** 53 - lock.tokenOf(key) })),
  'never releases': (locks) => altered(locks, () => ({ release: async () => {} })),
  'shares everything, under one token': (locks) => (keys, { ttl, wait }) =>
    altered(locks, () => ({ tokenOf: () => 1 }))(keys, { ttl, wait, mode: 'read' }),
} satisfies Record<string, (locks: LockService) => Locker>;

export type LockerName = keyof typeof LOCKERS;
