import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { gate } from '../../support/gate.js';
import { Room } from '../room.js';
import { expectFree, expectHeld, freshKey, type Site } from '../site.js';

/** The code after `await acquire()`. A hold on another key is a scope, just as a request is. */
export function scopes(site: Site): void {
  const inScope = (work: () => Promise<unknown>): Promise<unknown> => site.a.locks.withLock(freshKey(), work);

  test.concurrent('the code after acquire re-enters the key, until the release', async () => {
    const [key, { locks, decorated }] = [freshKey(), site.a];
    await inScope(async () => {
      const lock = await locks.acquire(key);
      expect(locks.current(key)?.token).toBe(lock.token);
      expect(await locks.withLock(key, { wait: 0 }, async ({ token }) => token)).toBe(lock.token);
      expect(await decorated.write(key, async () => locks.current()?.token)).toBe(lock.token);
      const again = await locks.acquire(key, { wait: 0 });
      expect(again.token).toBe(lock.token);
      await again.release();
      await expectHeld(site, key);
      await lock.release();

      expect(locks.current(key)).toBeUndefined();
      await using next = await locks.acquire(key);
      expect(next.token).toBeGreaterThan(lock.token);
    });
  });

  test.concurrent.each([
    ['start together', [null, null, null]],
    ['start after an await of their own', [0, 0, 0]],
    ['start at different times', [0, 10, 25]],
    ['start first at once, then after an await', [null, 10]],
    ['start first after an await, then at once', [10, null]],
    ['start first at once, then after a microtask', [null, 'microtask']],
  ] as const)('branches take turns when they %s', async (_how, delays) => {
    const [key, room, { locks }] = [freshKey(), new Room(), site.a];
    const branch = async (delay: number | 'microtask' | null): Promise<void> => {
      if (delay !== null) await (delay === 'microtask' ? undefined : sleep(delay));
      await using lock = await locks.acquire(key);
      expect(await locks.withLock(key, { wait: 0 }, async ({ token }) => token)).toBe(lock.token);
      await room.visit(60);
    };
    await inScope(() => Promise.all(delays.map(branch)));
    expect(room).toMatchObject({ visits: delays.length, peak: 1 });
    await expectFree(site, key);
  });

  test.concurrent('a branch that calls withLock takes turns with one that called acquire', async () => {
    const [key, room, { locks }] = [freshKey(), new Room(), site.a];
    const manual = async (): Promise<void> => {
      await using _lock = await locks.acquire(key);
      await room.visit(60);
    };
    await inScope(() => Promise.all([manual(), locks.withLock(key, () => room.visit(60))]));
    expect(room).toMatchObject({ visits: 2, peak: 1 });
  });

  test.concurrent('a branch takes its turn even when it is the holding branch that wakes it', async () => {
    const [key, room, taken] = [freshKey(), new Room(), gate()];
    const branch = async (): Promise<void> => {
      await using _lock = await site.a.locks.acquire(key);
      taken.open();
      await room.visit(60);
    };
    await inScope(() => Promise.all([branch(), taken.opened.then(branch)]));
    expect(room).toMatchObject({ visits: 2, peak: 1 });
  });

  test.concurrent('branches that share the rest of their work still take turns', async () => {
    const [key, room, { locks }] = [freshKey(), new Room(), site.a];
    const shared = sleep(30);
    const branch = async (first: Promise<unknown> | undefined): Promise<void> => {
      await first;
      await using _lock = await locks.acquire(key);
      await room.visit(shared.then(() => sleep(30)));
    };
    await inScope(() => Promise.all([branch(undefined), branch(shared), branch(undefined)]));
    expect(room).toMatchObject({ visits: 3, peak: 1 });
  });

  test.concurrent('an acquire that failed gives the code after it nothing to re-enter', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    await using _held = await site.b.locks.acquire(key);
    await inScope(async () => {
      expect(await locks.tryAcquire(key)).toBeNull();
      expect(locks.current(key)).toBeUndefined();
      await expect(locks.withLock(key, { wait: 0 }, async () => {})).rejects.toMatchObject({ code: 'LOCK_BUSY' });
    });
  });

  test.concurrent('keys that were acquired one after the other are all re-entered', async () => {
    const [x, y, { locks }] = [freshKey(), freshKey(), site.a];
    await inScope(async () => {
      await using first = await locks.acquire(x);
      await using second = await locks.acquire(y);
      const tokens = [x, y].map((key) => locks.withLock(key, { wait: 0 }, async ({ token }) => token));
      expect(await Promise.all(tokens)).toEqual([first.token, second.token]);
    });
  });

  test.concurrent('two scopes never share a hold', async () => {
    const [key, room] = [freshKey(), new Room()];
    const job = async (): Promise<void> => {
      await using _lock = await site.a.locks.acquire(key);
      await room.visit(20);
    };
    await Promise.all([inScope(job), inScope(job), sleep(10).then(() => inScope(job))]);
    expect(room).toMatchObject({ visits: 3, peak: 1 });
  });
}
