import { describe, expect, test } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import { DOORS } from '../doors.js';
import { Room } from '../room.js';
import { expectFree, expectHeld, freshKey, queued, type Site } from '../site.js';

/** Sorted, and enough of them to fall in different Cluster slots. */
const threeKeys = (): [string, string, string] => [freshKey('a:'), freshKey('b:'), freshKey('c:')];

export function severalKeys(site: Site): void {
  describe.each(DOORS)('through %s', (_name, enter) => {
    test.concurrent('every key is held with a token of its own, then every key is freed', async () => {
      const keys = threeKeys();
      await enter(site.a, 'write', keys, async (lock) => {
        for (const key of keys) {
          await expectHeld(site, key);
          expect((await site.b.locks.inspect(key)).holders).toMatchObject([{ token: lock.tokenOf(key) }]);
        }
      });
      for (const key of keys) await expectFree(site, key);
    });

    test.concurrent('opposite orders neither deadlock nor overlap', async () => {
      const [[x, y, z], room] = [threeKeys(), new Room()];
      const orders = [
        [x, y],
        [y, x],
        [z, y, x],
      ];
      const transfers = [site.a, site.b, site.c].flatMap((instance) =>
        orders.map((keys) => enter(instance, 'write', keys, () => room.visit())),
      );
      await Promise.all(transfers);
      expect(room).toMatchObject({ visits: 9, peak: 1 });
    });
  });

  test.concurrent.each([0, 1, 2])('when key %i is busy, the error names it and none is kept', async (index) => {
    const keys = threeKeys();
    await using _held = await site.b.locks.acquire(keys[index]!);
    for (const wait of [0, 100]) {
      await expect(site.a.locks.acquire(keys, { wait })).rejects.toMatchObject({ code: 'LOCK_BUSY', key: keys[index] });
      for (const key of keys.toSpliced(index, 1)) await expectFree(site, key);
    }
  });

  test.concurrent('an abort halfway keeps none', async () => {
    const [[x, y, z], controller] = [threeKeys(), new AbortController()];
    await using _held = await site.b.locks.acquire(y);
    const attempt = site.a.locks.acquire([x, y, z], { signal: controller.signal });
    await queued(site, y);
    controller.abort();
    await expect(attempt).rejects.toBe(controller.signal.reason);
    for (const key of [x, z]) await expectFree(site, key);
  });

  test.concurrent('a wait for one key may outlast the fixed lease on another', async () => {
    const [x, y] = threeKeys();
    await site.b.locks.acquire(y, { ttl: 1200, renew: false });
    await site.a.locks.withLock([x, y], { ttl: 900, renew: false }, () => expectHeld(site, x));
  });

  test.concurrent('a key that is listed twice is taken once, and the array is left as it was', async () => {
    const [x, y] = threeKeys();
    const keys = [y, x, y];
    await site.a.locks.withLock(keys, { wait: 0 }, () => expectHeld(site, y));
    expect(keys).toEqual([y, x, y]);
  });

  test.concurrent('a nested call re-enters the keys that are held, and takes and frees the rest', async () => {
    const [[x, y, z], { locks }] = [threeKeys(), site.a];
    await locks.withLock([x, y], async (outer) => {
      expect(await locks.withLock(y, { wait: 0 }, async ({ token }) => token)).toBe(outer.tokenOf(y));
      await locks.withLock([z, y], async (inner) => {
        expect(inner.tokenOf(y)).toBe(outer.tokenOf(y));
        await expectHeld(site, z);
      });
      await expectFree(site, z);
      await expectHeld(site, y);
    });
  });

  test.concurrent('the loss of one key is the loss of the lock, and the others are freed', async () => {
    const [x, y] = threeKeys();
    const transfer = site.a.locks.withLock([x, y], { ttl: 1000 }, async ({ signal }) => {
      await site.b.locks.forceRelease(y);
      expect(signal.reason).toMatchObject({ code: 'LOCK_LOST', key: y });
    });
    await expect(transfer).rejects.toBeInstanceOf(LockLostError);
    await expectFree(site, x);
  });

  test.concurrent('extend reaches every key', async () => {
    const keys = threeKeys();
    await using lock = await site.a.locks.acquire(keys, { renew: false });
    await lock.extend('1m');
    for (const key of keys) expect((await site.b.locks.inspect(key)).holders[0]!.expiresIn).toBeGreaterThan(30_000);
  });
}
