import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import { gate } from '../../support/gate.js';
import { waitFor } from '../../support/wait-for.js';
import { DOORS, KINDS } from '../doors.js';
import { expectFree, expectHeld, freshKey, type Site } from '../site.js';

export function holdTimes(site: Site): void {
  describe.each(DOORS)('through %s', (_name, enter) => {
    test.concurrent.each(['a', 'b'] as const)('minHold in a keeps out a caller in %s after the work', async (name) => {
      const [key, start] = [freshKey(), Date.now()];
      await enter(site.a, 'minHold', key, async () => {});
      await expectHeld(site, key);
      const entered = await site[name].locks.withLock(key, async () => Date.now());
      expect(entered - start).toBeGreaterThanOrEqual(KINDS.minHold.minHold - 5);
    });

    test.concurrent('maxHold aborts a stuck holder, then gives the lock up while it is still stuck', async () => {
      const [key, unstick] = [freshKey(), gate()];
      let signal: AbortSignal | undefined;
      const stuck = enter(site.a, 'maxHold', key, async (lock) => {
        signal = lock.signal;
        await unstick.opened;
      }).catch((error: unknown) => error);
      await waitFor(() => signal !== undefined);
      expect(await site.b.locks.withLock(key, { wait: 5000 }, async () => signal!.reason)).toBeInstanceOf(
        LockLostError,
      );
      unstick.open();
      expect(await stuck).toBeInstanceOf(LockLostError);
    });
  });

  test.concurrent('minHold keeps out a caller who was already queued in the same instance', async () => {
    const [key, start, { locks }] = [freshKey(), Date.now(), site.a];
    const [, entered] = await Promise.all([
      locks.withLock(key, { minHold: 500 }, async () => {}),
      locks.withLock(key, async () => Date.now()),
    ]);
    expect(entered - start).toBeGreaterThanOrEqual(495);
  });

  test.concurrent('minHold may exceed the ttl, holds when the work throws, and outlives the instance', async () => {
    const [key, other, start] = [freshKey(), await site.start(), Date.now()];
    const job = other.locks.withLock(key, { ttl: 700, minHold: 1500 }, () => Promise.reject(new Error('failed')));
    await expect(job).rejects.toThrow('failed');
    await other.close();
    expect((await site.b.locks.withLock(key, async () => Date.now())) - start).toBeGreaterThanOrEqual(1495);
  });

  test.concurrent('minHold counts from the grant, so longer work releases at once', async () => {
    const key = freshKey();
    await site.a.locks.withLock(key, { minHold: 300 }, () => sleep(400));
    await using next = await site.a.locks.tryAcquire(key);
    expect(next).not.toBeNull();
  });

  test.concurrent('a short job runs once a tick on replicas whose clocks are 300 ms apart', async () => {
    const key = freshKey();
    const tick = (): Promise<unknown[]> =>
      Promise.all(
        [site.a, site.b, site.c].map((on, i) =>
          sleep(150 * i).then(() => on.decorated.tick(key, () => sleep(5, 'ran'))),
        ),
      );
    expect((await tick()).sort()).toEqual(['ran', undefined, undefined]);
    await expectFree(site, key);
    expect((await tick()).sort()).toEqual(['ran', undefined, undefined]);
    await expectFree(site, key);
  });

  test.concurrent('extend does not get around maxHold', async () => {
    const key = freshKey();
    const lock = await site.a.locks.acquire(key, { maxHold: 700 });
    await lock.extend('1m');
    await expectFree(site, key);
    expect(lock.signal.aborted).toBe(true);
  });
}
