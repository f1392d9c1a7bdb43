import { setImmediate } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import type { LockHandle } from 'nestjs-redis-lock';
import { Room } from '../room.js';
import { freshKey, type Site } from '../site.js';

type Style = (acquire: () => Promise<LockHandle>) => Promise<LockHandle>;

/** Ways to wrap `acquire` after which the caller still awaits the grant itself. */
const DIRECT: Record<string, Style> = {
  'returned from a plain function': (acquire) => acquire(),
  'with catch and finally': (acquire) =>
    acquire()
      .catch((error: Error) => Promise.reject(error))
      .finally(() => {}),
};

/** Here the caller awaits some other promise, which a sibling branch could await as well. */
const INDIRECT: Record<string, Style> = {
  'returned from an async function': async (acquire) => acquire(),
  'through a callback': (acquire) => acquire().then((lock) => lock),
  'raced with a timeout': (acquire) => Promise.race([acquire(), new Promise<never>(() => {})]),
  'beside other work': async (acquire) => (await Promise.all([acquire(), Promise.resolve()]))[0],
  'followed by more work': async (acquire) => {
    const lock = await acquire();
    await setImmediate();
    return lock;
  },
};

export function acquireStyles(site: Site): void {
  async function expectTurns(style: Style, check: (key: string, lock: LockHandle) => Promise<void>): Promise<void> {
    const [key, room, { locks }] = [freshKey(), new Room(), site.a];
    const branch = async (): Promise<void> => {
      await using lock = await style(() => locks.acquire(key));
      await room.visit(check(key, lock).then(() => setImmediate()));
    };
    await locks.withLock(freshKey(), () => Promise.all([branch(), branch(), setImmediate().then(branch)]));
    expect(room).toMatchObject({ visits: 3, peak: 1 });
  }
  const reenter = (key: string): Promise<number> => site.a.locks.withLock(key, { wait: 0 }, ({ token }) => token);

  test.concurrent.each(Object.entries(DIRECT))('%s, it is re-entered and branches take turns', (_, style) =>
    expectTurns(style, async (key, lock) => expect(await reenter(key)).toBe(lock.token)),
  );

  test.concurrent.each(Object.entries(INDIRECT))('%s, it is re-entered through run alone', (_, style) =>
    expectTurns(style, async (key, lock) => {
      await expect(reenter(key)).rejects.toThrow('lock.run()');
      expect(await lock.run(() => reenter(key))).toBe(lock.token);
    }),
  );
}
