import { expect, test } from '@jest/globals';
import { LockError, LockUsageError } from 'nestjs-redis-lock';
import { expectFree, expectHeld, freshKey, type Site } from '../site.js';

export function handle(site: Site): void {
  test.concurrent.each(['a', 'b'] as const)('a second release in a spares the next holder in %s', async (name) => {
    const key = freshKey();
    const first = await site.a.locks.acquire(key);
    const waiter = site[name].locks.acquire(key);
    await Promise.all([first.release(), first.release()]);
    await using next = await waiter;
    await first.release();
    await expectHeld(site, key);
    next.assertHeld();
  });

  test.concurrent('after release, assertHeld throws but the signal stays quiet', async () => {
    const lock = await site.a.locks.acquire(freshKey());
    const { signal } = lock;
    lock.assertHeld();
    await lock.release();
    expect(() => lock.assertHeld()).toThrow(LockError);
    expect(signal.aborted).toBe(false);
  });

  test.concurrent('await using releases at the end of the block, also when it throws', async () => {
    const [key, error] = [freshKey(), new Error('in the block')];
    const block = async (): Promise<void> => {
      await using _lock = await site.a.locks.acquire(key);
      await expectHeld(site, key);
      throw error;
    };
    await expect(block()).rejects.toBe(error);
    await expectFree(site, key);
  });

  test.concurrent('a release inside withLock frees the key early, and is no loss', async () => {
    const key = freshKey();
    const result = site.a.locks.withLock(key, async (lock) => {
      await lock.release();
      await expectFree(site, key);
      return 'done';
    });
    expect(await result).toBe('done');
  });

  test.concurrent('tokenOf answers for the held key, and refuses any other', async () => {
    const key = freshKey();
    await using lock = await site.a.locks.acquire(key);
    expect(lock.tokenOf(key)).toBe(lock.token);
    expect(() => lock.tokenOf('another')).toThrow(LockUsageError);
  });

  test.concurrent('current gives the innermost lock, or the one on a key, and nothing outside', async () => {
    const [outerKey, innerKey, { locks }] = [freshKey(), freshKey(), site.a];
    await locks.withLock(outerKey, async (outer) => {
      await locks.withLock(innerKey, async (inner) => {
        expect(locks.current()).toBe(inner);
        expect(locks.current(outerKey)).toBe(outer);
        expect(locks.current('another')).toBeUndefined();
        expect(site.b.locks.current()).toBeUndefined();
      });
      expect(locks.current()).toBe(outer);
      expect(locks.current(innerKey)).toBeUndefined();
    });
    expect(locks.current()).toBeUndefined();
  });
}
