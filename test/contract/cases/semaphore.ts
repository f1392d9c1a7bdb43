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

  test.concurrent.each(['a', 'b'] as const)('a different limit from %s is refused, naming both', async (name) => {
    const key = freshKey();
    const permit = await site.a.locks.acquire(key, { limit: 311 });
    const attempt = site[name].locks.acquire(key, { limit: 522 });
    await expect(attempt).rejects.toBeInstanceOf(LockUsageError);
    await expect(attempt).rejects.toThrow(/311.*522|522.*311/);
    await permit.release();
    await site[name].locks.withLock(key, { limit: 522 }, async () => {});
    await expectFree(site, key);
  });
}
