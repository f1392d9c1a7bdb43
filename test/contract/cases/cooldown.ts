import { expect, test } from '@jest/globals';
import { LockBusyError } from 'nestjs-redis-lock';
import { waitFor } from '../../support/wait-for.js';
import { expectFree, freshKey, queued, type Site } from '../site.js';

export function cooldown(site: Site): void {
  const options = { cooldown: '5m', wait: '5m' };

  test.concurrent('after a success, a duplicate is refused at once, from any instance', async () => {
    const key = freshKey();
    expect(await site.a.locks.withLock(key, options, () => 'done')).toBe('done');
    for (const { locks } of [site.a, site.b]) {
      await expect(locks.withLock(key, options, () => 'again')).rejects.toThrow(/cooling down/);
      await expect(locks.withLock([key, freshKey()], { wait: '5m' }, () => 'again')).rejects.toBeInstanceOf(LockBusyError);
      expect(await locks.tryAcquire(key, { mode: 'read' })).toBeNull();
    }
    await site.b.locks.forceRelease(key);
    await expectFree(site, key);
  });

  test.concurrent('whoever was waiting is refused as it begins', async () => {
    const key = freshKey();
    const lock = await site.a.locks.acquire(key, options);
    const waiters = [site.a, site.b, site.b, site.c].map(({ locks }) => locks.withLock(key, options, () => 'entered').catch((error) => error.code));
    await queued(site, key, 2);
    await lock.release();
    expect(await Promise.all(waiters)).toEqual(Array(4).fill('LOCK_BUSY'));
    await site.b.locks.forceRelease(key);
  });

  test.concurrent('after a failure, the retry that was waiting enters', async () => {
    const [key, failure] = [freshKey(), new Error('declined')];
    const results = await Promise.allSettled([
      site.a.locks.withLock(key, options, () => Promise.reject(failure)),
      site.a.locks.withLock(key, options, () => 'retried'),
      site.a.locks.withLock(key, options, () => 'duplicate'),
    ]);
    expect(results).toMatchObject([{ reason: failure }, { value: 'retried' }, { reason: { code: 'LOCK_BUSY' } }]);
    await site.b.locks.forceRelease(key);
  });

  test.concurrent('a nested call that succeeds starts it at the outer release, and one that fails does not', async () => {
    const { locks } = site.a;
    const [called, held, failed] = [freshKey(), freshKey(), freshKey()];
    await locks.withLock(called, () => locks.withLock(called, options, () => {}));
    await locks.withLock(held, async () => (await locks.acquire(held, options)).release());
    await locks.withLock(failed, () => expect(locks.withLock(failed, options, () => Promise.reject(new Error('declined')))).rejects.toThrow('declined'));
    await expectFree(site, failed);
    for (const key of [called, held]) {
      await expect(site.b.locks.withLock(key, () => 'again')).rejects.toThrow(/cooling down/);
      await site.b.locks.forceRelease(key);
    }
  });

  test.concurrent('it ends by itself, and not early', async () => {
    const key = freshKey();
    const start = await site.a.locks.withLock(key, { cooldown: 500 }, () => performance.now());
    await using _next = await waitFor(() => site.b.locks.tryAcquire(key));
    expect(performance.now() - start).toBeGreaterThan(498);
  });

  test.concurrent('a reader that cools down refuses newcomers, and the other readers stay', async () => {
    const key = freshKey();
    const staying = await site.b.locks.acquire(key, { mode: 'read' });
    await site.a.locks.withLock(key, { ...options, mode: 'read' }, () => {});
    await expect(site.c.locks.acquire(key, { mode: 'read', wait: '5m' })).rejects.toThrow(/cooling down/);
    await staying.extend('10s');
    await staying.release();
    await site.b.locks.forceRelease(key);
  });
}
