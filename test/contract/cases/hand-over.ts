import { expect, test } from '@jest/globals';
import { LockLostError, LockUsageError } from 'nestjs-redis-lock';
import { expectFree, expectHeld, freshKey, queued, type Site } from '../site.js';

export function handOver(site: Site): void {
  const inTransit = async (key: string | string[], ttl = '20s'): Promise<string> => (await site.a.locks.acquire(key)).handOver(ttl);

  test.concurrent('the key stays taken until another instance resumes it, with a larger token', async () => {
    const key = freshKey();
    const lock = await site.a.locks.acquire(key);
    const waiter = site.a.locks.withLock(key, ({ token }) => token);
    const receipt = await lock.handOver('20s');
    await lock.release();
    expect(() => lock.assertHeld()).toThrow(LockLostError);
    await queued(site, key);
    await expectHeld(site, key);
    const resumed = await site.b.locks.resume(receipt, { label: 'payment' });
    expect(resumed.token).toBeGreaterThan(lock.token);
    expect((await site.c.locks.inspect(key)).holders).toMatchObject([{ token: resumed.token, label: 'payment' }]);
    await resumed.extend('20s');
    await resumed.release();
    expect(await waiter).toBeGreaterThan(resumed.token);
  });

  test.concurrent('it outlives withLock, its first ttl, and the app that handed it over', async () => {
    const [key, other, leaving] = [freshKey(), freshKey(), await site.start()];
    const receipt = await leaving.locks.withLock(key, { ttl: 1000 }, (lock) => lock.handOver('20s'));
    await leaving.close();
    await site.a.locks.acquire(other, { ttl: 1000, renew: false });
    await expectFree(site, other);
    await expectHeld(site, key);
    await (await site.b.locks.resume(receipt)).release();
    await expectFree(site, key);
  });

  test.concurrent('exactly one of those who race wins', async () => {
    for (let round = 0; round < 10; round++) {
      const keys = round % 2 ? [freshKey(), freshKey()] : freshKey();
      const receipt = await inTransit(keys);
      const results = await Promise.allSettled([site.a, site.b, site.b, site.c].map(({ locks }) => locks.resume(receipt)));
      const winners = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
      expect(winners).toHaveLength(1);
      expect(results.filter((result) => result.status === 'rejected' && result.reason instanceof LockLostError)).toHaveLength(3);
      await winners[0]!.extend('10s');
      await winners[0]!.release();
    }
  });

  test.concurrent('a used receipt fails and disturbs nobody, even in the next transit', async () => {
    const key = freshKey();
    const first = await inTransit(key);
    const second = await (await site.b.locks.resume(first)).handOver('20s');
    await expect(site.c.locks.resume(first)).rejects.toBeInstanceOf(LockLostError);
    await (await site.c.locks.resume(second)).release();
    await expect(site.c.locks.resume(second)).rejects.toBeInstanceOf(LockLostError);
    await expectFree(site, key);
  });

  test.concurrent('a lock that nobody resumes lapses, and its receipt leaves the next holder alone', async () => {
    const key = freshKey();
    const receipt = await inTransit(key, '300ms');
    await using next = await site.b.locks.acquire(key);
    await expect(site.c.locks.resume(receipt)).rejects.toBeInstanceOf(LockLostError);
    await next.extend('10s');
    await expectHeld(site, key);
  });

  test.concurrent('forceRelease ends a transit', async () => {
    const key = freshKey();
    const receipt = await inTransit(key);
    await site.b.locks.forceRelease(key);
    await expect(site.c.locks.resume(receipt)).rejects.toBeInstanceOf(LockLostError);
    await expectFree(site, key);
  });

  test.concurrent('a malformed receipt is named as such, is not shown, and frees nobody', async () => {
    const key = freshKey('é "\n');
    const receipt = await inTransit(key);
    const altered = receipt.slice(0, 12) + (receipt[12] === 'A' ? 'B' : 'A') + receipt.slice(13);
    for (const bad of ['', 'nonsense', receipt.slice(0, -1), altered, `"${receipt}"`, undefined, 5, { receipt }]) {
      const error = await site.b.locks.resume(bad as string).catch((reason) => reason);
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.message).toMatch(/receipt/);
      expect(error.message).not.toContain(receipt.slice(20, 40));
    }
    await expect(site.b.locks.resume(receipt, { ttl: 'soon' })).rejects.toBeInstanceOf(LockUsageError);
    await expectHeld(site, key);
    await (await site.b.locks.resume(` ${receipt}\n`)).release();
  });

  test.concurrent('a bad ttl, or a nested call, is refused, and the lock stays held', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    await locks.withLock(key, async (lock) => {
      await expect(lock.handOver('later')).rejects.toBeInstanceOf(LockUsageError);
      await locks.withLock(key, async (nested) => {
        await expect(nested.handOver('5s')).rejects.toThrow(/nested call/);
        await expect(lock.handOver('5s')).rejects.toThrow(/nested call/);
      });
      lock.assertHeld();
    });
    await expectFree(site, key);
  });

  test.concurrent('a read lock in transit still admits readers', async () => {
    const key = freshKey();
    const receipt = await (await site.a.locks.acquire(key, { mode: 'read' })).handOver('20s');
    await site.b.locks.withLock(key, { mode: 'read', wait: 0 }, () => expectHeld(site, key));
    await using _resumed = await site.b.locks.resume(receipt);
    expect((await site.c.locks.inspect(key)).holders).toMatchObject([{ mode: 'read' }]);
  });

  if (site.quorum) return;

  test.concurrent('permits stay taken in transit, and are resumed whole', async () => {
    const key = freshKey();
    const receipt = await (await site.a.locks.acquire(key, { limit: 4, permits: 3 })).handOver('20s');
    expect(await site.b.locks.tryAcquire(key, { limit: 4, permits: 2 })).toBeNull();
    await using _one = await site.b.locks.acquire(key, { limit: 4, wait: 0 });
    await using _resumed = await site.c.locks.resume(receipt);
    expect(await site.b.locks.tryAcquire(key, { limit: 4 })).toBeNull();
  });
}
