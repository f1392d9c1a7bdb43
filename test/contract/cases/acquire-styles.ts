import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import type { LockHandle } from 'nestjs-redis-lock';
import { Room } from '../room.js';
import { freshKey, type Site } from '../site.js';

type Acquire = () => Promise<LockHandle>;

/** Ways to wrap `acquire`. Each calls it before its own first `await`, as the caller's re-entry requires. */
const STYLES: Record<string, (acquire: Acquire) => Promise<LockHandle>> = {
  'returned from an async function': async (acquire) => acquire(),
  'with catch and finally': (acquire) =>
    acquire()
      .catch((error: Error) => Promise.reject(error))
      .finally(() => {}),
  'through a callback that starts other work': (acquire) =>
    acquire().then((lock) => {
      void (async () => await sleep(1))();
      return lock;
    }),
  'raced with a timeout': (acquire) => Promise.race([acquire(), new Promise<never>(() => {})]),
  'beside quicker work': async (acquire) => (await Promise.all([acquire(), Promise.resolve()]))[0],
  'followed by more work': async (acquire) => {
    const lock = await acquire();
    await sleep(5);
    return lock;
  },
  'awaited only later': async (acquire) => {
    const pending = acquire();
    await sleep(30);
    return await pending;
  },
};

export function acquireStyles(site: Site): void {
  test.concurrent.each(Object.entries(STYLES))('%s, it is re-entered and branches take turns', async (_, style) => {
    const [key, room, { locks }] = [freshKey(), new Room(), site.a];
    const branch = async (): Promise<void> => {
      await using lock = await style(() => locks.acquire(key));
      expect(locks.current(key)?.token).toBe(lock.token);
      await room.visit(40);
    };
    await locks.withLock(freshKey(), () => Promise.all([branch(), branch(), sleep(10).then(branch)]));
    expect(room).toMatchObject({ visits: 3, peak: 1 });
  });
}
