import { describe, expect, test } from '@jest/globals';
import { LockBusyError } from 'nestjs-redis-lock';
import { DOORS } from '../doors.js';
import { Room } from '../room.js';
import { expectFree, expectHeld, freshKey, queued, type Site } from '../site.js';

export function exclusion(site: Site): void {
  describe.each(DOORS)('through %s', (_name, enter) => {
    test.concurrent('callers in three instances enter one at a time, each with a larger token', async () => {
      const [key, room, tokens] = [freshKey(), new Room(), [] as number[]];
      const callers = [site.a, site.b, site.c].flatMap((instance) => Array.from({ length: 12 }, () => instance));
      await Promise.all(
        callers.map((instance) =>
          enter(instance, 'write', key, async ({ token }) => {
            tokens.push(token);
            await room.visit();
          }),
        ),
      );
      expect(room).toMatchObject({ visits: 36, peak: 1 });
      expect(tokens.every(Number.isSafeInteger)).toBe(true);
      expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
    });

    test.concurrent('the result comes back, and the lock is free afterwards', async () => {
      const [key, result] = [freshKey(), {}];
      expect(await enter(site.a, 'write', key, async () => expectHeld(site, key).then(() => result))).toBe(result);
      await expectFree(site, key);
    });

    test.concurrent("the work's own error comes back as the same object, and the lock is free afterwards", async () => {
      const [key, error] = [freshKey(), new Error('out of stock')];
      await expect(enter(site.a, 'write', key, () => Promise.reject(error))).rejects.toBe(error);
      await expectFree(site, key);
    });
  });

  test.concurrent('work that throws before its first await still releases', async () => {
    const [key, error] = [freshKey(), new Error('at once')];
    const work = (): never => {
      throw error;
    };
    await expect(site.a.locks.withLock(key, work)).rejects.toBe(error);
    await expectFree(site, key);
  });

  test.concurrent('@Locked and LockService exclude each other in one instance', async () => {
    const [key, room] = [freshKey(), new Room()];
    await Promise.all([...DOORS, ...DOORS].map(([, enter]) => enter(site.a, 'write', key, () => room.visit(10))));
    expect(room).toMatchObject({ visits: 4, peak: 1 });
  });

  test.concurrent('a busy key does not hold up the keys asked for with it', async () => {
    const [busy, ...free] = [freshKey(), ...Array.from({ length: 100 }, () => freshKey())];
    await using _held = await site.b.locks.acquire(busy);
    const locks = await Promise.all([busy, ...free].map((key) => site.a.locks.tryAcquire(key)));
    expect(locks.map((lock) => lock !== null)).toEqual([false, ...free.map(() => true)]);
    await Promise.all(locks.map((lock) => lock?.release()));
  });

  test.concurrent('tokens rise across holders that never overlap', async () => {
    const key = freshKey();
    let last = 0;
    for (const { locks } of [site.a, site.b, site.b, site.c, site.a, site.a]) {
      const token = await locks.withLock(key, async (lock) => lock.token);
      expect(token).toBeGreaterThan(last);
      last = token;
    }
  });

  test.concurrent('tryAcquire gives null while anyone holds the key, and a handle otherwise', async () => {
    const key = freshKey();
    const lock = await site.a.locks.tryAcquire(key);
    expect(await site.a.locks.tryAcquire(key)).toBeNull();
    expect(await site.b.locks.tryAcquire(key)).toBeNull();
    const patient = site.b.locks.tryAcquire(key, { wait: '10s' });
    await queued(site, key);
    await lock!.release();
    await using next = await patient;
    expect(next!.token).toBeGreaterThan(lock!.token);
  });

  test.concurrent('of three instances that try a free key together, exactly one gets it', async () => {
    for (let round = 0; round < 20; round++) {
      const key = freshKey();
      const locks = await Promise.all([site.a, site.b, site.c].map((instance) => instance.locks.tryAcquire(key)));
      const winners = locks.filter((lock) => lock !== null);
      expect(winners).toHaveLength(1);
      await winners[0]!.release();
    }
  });

  test.concurrent('once a release has resolved, the next attempt from any instance succeeds', async () => {
    const key = freshKey();
    for (let round = 0; round < 20; round++) {
      for (const { locks } of [site.a, site.b]) await locks.withLock(key, { wait: 0 }, () => expectHeld(site, key));
    }
  });

  test.concurrent('the busy error carries its code and the key', async () => {
    const key = freshKey();
    await using _held = await site.a.locks.acquire(key);
    const attempt = site.b.locks.acquire(key, { wait: 0 });
    await expect(attempt).rejects.toBeInstanceOf(LockBusyError);
    await expect(attempt).rejects.toMatchObject({ code: 'LOCK_BUSY', key });
  });
}
