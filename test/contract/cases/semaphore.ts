import { describe, expect, test } from '@jest/globals';
import { LockUsageError } from 'nestjs-redis-lock';
import { gate } from '../../support/gate.js';
import { waitFor } from '../../support/wait-for.js';
import { DOORS } from '../doors.js';
import { Room } from '../room.js';
import { expectFree, expectHeld, freshKey, type Site } from '../site.js';

export function semaphore(site: Site): void {
  if (site.quorum) {
    test.concurrent.each(DOORS)('%s refuses it on a quorum, by name', async (_name, enter) => {
      const attempt = enter(site.a, 'twoPermits', freshKey(), async () => {});
      await expect(attempt).rejects.toBeInstanceOf(LockUsageError);
      await expect(attempt).rejects.toThrow(/quorum/);
    });
    return;
  }

  describe.each(DOORS)('through %s', (_name, enter) => {
    test.concurrent('as many enter as the limit allows, and never more', async () => {
      const [key, room, finish] = [freshKey(), new Room(), gate()];
      const stay = (): Promise<void> => room.visit(finish.opened.then(() => new Room().visit()));
      const calls = [site.a, site.b, site.c].flatMap((on) =>
        [1, 2, 3, 4].map(() => enter(on, 'twoPermits', key, stay)),
      );
      await waitFor(() => room.inside >= 2);
      finish.open();
      await Promise.all(calls);
      expect(room).toMatchObject({ visits: 12, peak: 2 });
    });

    test.concurrent('re-entry takes no second permit', async () => {
      const key = freshKey();
      await enter(site.a, 'twoPermits', key, ({ token }) =>
        enter(site.a, 'twoPermits', key, async (nested) => {
          expect(nested.token).toBe(token);
          await using other = await site.b.locks.tryAcquire(key, { limit: 2 });
          expect(other).not.toBeNull();
        }),
      );
    });
  });

  test.concurrent('a permit comes back on release, and when its lease runs out', async () => {
    const key = freshKey();
    await using lasting = await site.a.locks.acquire(key, { limit: 2 });
    const released = await site.a.locks.acquire(key, { limit: 2 });
    expect(await site.b.locks.tryAcquire(key, { limit: 2 })).toBeNull();
    await released.release();
    const { signal, token } = await site.b.locks.acquire(key, { limit: 2, ttl: 600, renew: false });
    await using last = await site.c.locks.acquire(key, { limit: 2 });
    expect([signal.aborted, lasting.signal.aborted]).toEqual([true, false]);
    expect(last.token).toBeGreaterThan(token);
  });

  test.concurrent('a plain lock and a semaphore on one key wait for each other', async () => {
    const key = freshKey();
    await site.a.locks.withLock(key, { limit: 3 }, () => expectHeld(site, key));
    await site.a.locks.withLock(key, async () => expect(await site.b.locks.tryAcquire(key, { limit: 3 })).toBeNull());
  });

  test.concurrent.each(['a', 'b'] as const)('a different limit from %s takes its turn', async (name) => {
    const [key, room] = [freshKey(), new Room()];
    const permits = await Promise.all([1, 2, 3].map(() => site.a.locks.acquire(key, { limit: 5 })));
    expect(await site[name].locks.tryAcquire(key, { limit: 2 })).toBeNull();
    const calls = [1, 2, 3, 4, 5, 6].map(() => site[name].locks.withLock(key, { limit: 2 }, () => room.visit()));
    await Promise.all([...permits.map((permit) => permit.release()), ...calls]);
    expect(room.visits).toBe(6);
    expect(room.peak).toBeLessThanOrEqual(2);
    await expectFree(site, key);
  });

  test.concurrent('permits are taken all or none, and never past the limit', async () => {
    const key = freshKey();
    let [taken, most] = [0, 0];
    const tokens = await Promise.all(
      Array.from({ length: 60 }, (_, index) => {
        const permits = 1 + (index % 5);
        return [site.a, site.b, site.c][index % 3]!.locks.withLock(key, { limit: 6, permits }, async ({ token }) => {
          most = Math.max(most, (taken += permits));
          await new Room().visit(1);
          taken -= permits;
          return token;
        });
      }),
    );
    expect(most).toBeLessThanOrEqual(6);
    expect(new Set(tokens).size).toBe(60);
    await using _four = await site.a.locks.acquire(key, { limit: 6, permits: 4 });
    expect(await site.b.locks.tryAcquire(key, { limit: 6, permits: 3 })).toBeNull();
    await using _two = await site.b.locks.acquire(key, { limit: 6, permits: 2, wait: 0 });
    expect((await site.c.locks.inspect(key)).holders).toMatchObject([{ limit: 6, permits: 4 }, { limit: 6, permits: 2 }]);
  });

  test.concurrent('a large request is not starved by small ones', async () => {
    const [key, room] = [freshKey(), new Room()];
    let running = true;
    const small = [site.a, site.a, site.b, site.b].map(async ({ locks }) => {
      while (running) await locks.withLock(key, { limit: 5 }, () => room.visit());
    });
    await waitFor(() => room.visits > 10);
    const inside = await site.c.locks.withLock(key, { limit: 5, permits: 5 }, () => room.inside).finally(() => (running = false));
    await Promise.all(small);
    expect(inside).toBe(0);
  });

  test.concurrent('more permits than the limit, or than a hold has, are refused by name', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    await expect(locks.acquire(key, { limit: 3, permits: 4 })).rejects.toThrow(/permits.*limit of 3/);
    await expect(locks.acquire(key, { permits: 2 })).rejects.toThrow(/permits needs a limit/);
    const nested = locks.withLock(key, { limit: 3 }, () => locks.withLock(key, { limit: 3, permits: 2 }, () => {}));
    await expect(nested).rejects.toThrow(/2 permits.*deadlock/);
  });
}
