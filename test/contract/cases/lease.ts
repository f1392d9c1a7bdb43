import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import { waitFor } from '../../support/wait-for.js';
import { expectFree, expectHeld, freshKey, type Site } from '../site.js';

export function lease(site: Site): void {
  const expiresIn = async (key: string): Promise<number> => (await site.c.locks.inspect(key)).holders[0]!.expiresIn;

  test.concurrent('the watchdog keeps a lock well past its ttl', async () => {
    const key = freshKey();
    await site.a.locks.withLock(key, { ttl: 1000 }, async (lock) => {
      expect(await site.b.locks.tryAcquire(key, { wait: 2200 })).toBeNull();
      expect(await expiresIn(key)).toBeLessThanOrEqual(1000);
      expect(lock.signal.aborted).toBe(false);
    });
  });

  test.concurrent("a caller who is passed the lock locally gets its own ttl, not its forerunner's", async () => {
    const key = freshKey();
    const first = site.a.locks.withLock(key, { ttl: '2s' }, async () => {});
    const long = site.a.locks.withLock(key, { ttl: '1m', renew: false }, () => expiresIn(key));
    await first;
    expect(await long).toBeGreaterThan(30_000);

    const second = site.a.locks.withLock(key, { ttl: '1m' }, async () => {});
    const short = site.a.locks.withLock(key, { ttl: '2s' }, () => expiresIn(key));
    await second;
    expect(await short).toBeLessThanOrEqual(2000);
  });

  test.concurrent.each(['a', 'b'] as const)('a fixed lease in a aborts before a waiter in %s enters', async (name) => {
    const key = freshKey();
    const lock = await site.a.locks.acquire(key, { ttl: 600, renew: false });
    const { signal } = lock;
    await site[name].locks.withLock(key, async ({ token }) => {
      expect(signal.reason).toBeInstanceOf(LockLostError);
      expect(signal.reason).toMatchObject({ code: 'LOCK_LOST', key });
      expect(() => lock.assertHeld()).toThrow(LockLostError);
      expect(token).toBeGreaterThan(lock.token);
    });
  });

  test.concurrent('withLock rejects when the work outlasts a fixed lease', async () => {
    const late = site.a.locks.withLock(freshKey(), { ttl: 600, renew: false }, (lock) =>
      waitFor(() => lock.signal.aborted),
    );
    await expect(late).rejects.toBeInstanceOf(LockLostError);
  });

  test.concurrent("the work's own error wins over the loss", async () => {
    const error = new Error('own');
    const late = site.a.locks.withLock(freshKey(), { ttl: 600, renew: false }, async (lock) => {
      await waitFor(() => lock.signal.aborted);
      throw error;
    });
    await expect(late).rejects.toBe(error);
  });

  test.concurrent("releasing a lost lock reports the loss once, and leaves the next holder's lock alone", async () => {
    const key = freshKey();
    const stale = await site.a.locks.acquire(key, { ttl: 600, renew: false });
    await using next = await site.b.locks.acquire(key);
    await expect(stale.release()).rejects.toBeInstanceOf(LockLostError);
    await stale.release();
    await expectHeld(site, key);
    next.assertHeld();
  });

  test.concurrent('release is quiet about a loss that assertHeld has reported', async () => {
    const key = freshKey();
    const stale = await site.a.locks.acquire(key, { ttl: 600, renew: false });
    await expectFree(site, key);
    expect(() => stale.assertHeld()).toThrow(LockLostError);
    await expect(stale.release()).resolves.toBeUndefined();
  });

  test.concurrent('extend carries a fixed lease past its first end', async () => {
    const key = freshKey();
    await using lock = await site.a.locks.acquire(key, { ttl: 1000, renew: false });
    await lock.extend('1m');
    await sleep(1200);
    lock.assertHeld();
    expect(await expiresIn(key)).toBeGreaterThan(30_000);
  });

  test.concurrent('after extend with a shorter ttl, the holder is still told before anyone enters', async () => {
    const key = freshKey();
    const lock = await site.a.locks.acquire(key, { ttl: 2000, renew: false });
    const { signal } = lock;
    await lock.extend(600);
    expect(await site.b.locks.withLock(key, async () => signal.aborted)).toBe(true);
  });

  test.concurrent('extend cannot bring back a lock that was lost or released', async () => {
    const key = freshKey();
    const lost = await site.a.locks.acquire(key, { ttl: 600, renew: false });
    const released = await site.b.locks.acquire(key);
    await released.release();
    await expect(lost.extend('1m')).rejects.toBeInstanceOf(LockLostError);
    await expect(released.extend('1m')).rejects.toMatchObject({ code: expect.stringMatching(/LOST|USAGE/) });
    await expectFree(site, key);
  });

  test.concurrent('a release that races a renewal reports no loss', async () => {
    const key = freshKey();
    for (let round = 0; round < 10; round++) {
      const lock = await site.a.locks.acquire(key);
      await Promise.all([lock.extend('10s').catch(() => {}), lock.release()]);
      expect(lock.signal.aborted).toBe(false);
    }
    await expectFree(site, key);
  });
}
