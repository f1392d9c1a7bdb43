import type { LockHandle, LockOptions, LockService } from 'nestjs-redis-lock';

export type Held = Pick<LockHandle, 'tokenOf' | 'signal' | 'assertHeld' | 'extend' | 'handOver' | 'release'>;

/** The lock under test. */
export interface Locker {
  acquire(keys: string[], options: LockOptions): Promise<Held>;
  resume(receipt: string, options: LockOptions): Promise<Held>;
}

function realLocker(locks: LockService): Locker {
  return {
    acquire: (keys, options) => locks.acquire(keys.length === 1 ? keys[0]! : keys, options),
    resume: (receipt, options) => locks.resume(receipt, options),
  };
}

function altered(locks: LockService, changes: (lock: Held) => Partial<Held>, alter = (options: LockOptions) => options): Locker {
  const real = realLocker(locks);
  const wrap = (lock: Held): Held => ({
    tokenOf: (key) => lock.tokenOf(key),
    signal: lock.signal,
    assertHeld: () => lock.assertHeld(),
    extend: (ttl) => lock.extend(ttl),
    handOver: (ttl) => lock.handOver(ttl),
    release: () => lock.release(),
    ...changes(lock),
  });
  return {
    acquire: (keys, options) => real.acquire(keys, alter(options)).then(wrap),
    resume: (receipt, options) => real.resume(receipt, options).then(wrap),
  };
}

/** The real lock, and broken ones by which the checker proves that it can fail. */
export const LOCKERS = {
  real: realLocker,
  'hides losses': (locks) => altered(locks, () => ({ signal: new AbortController().signal, assertHeld: () => {} })),
  'counts down': (locks) => altered(locks, (lock) => ({ tokenOf: (key) => 2 ** 53 - lock.tokenOf(key) })),
  'never releases': (locks) => altered(locks, () => ({ release: async () => {} })),
  'shares everything, under one token': (locks) =>
    altered(locks, () => ({ tokenOf: () => 1 }), ({ ttl, wait }) => ({ ttl, wait, mode: 'read' })),
} satisfies Record<string, (locks: LockService) => Locker>;

export type LockerName = keyof typeof LOCKERS;
