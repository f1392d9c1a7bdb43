import { expect, test } from '@jest/globals';
import { waitFor } from '../../support/wait-for.js';
import { gate } from '../../support/gate.js';
import { Room } from '../room.js';
import { expectHeld, freshKey, type Site } from '../site.js';

/** Callers that share a process, but never a hold. */
export function separateCallers(site: Site): void {
  test.concurrent.each(['outside', 'inside'])(
    'ticks of a timer started %s a scope never share a hold',
    async (where) => {
      const [key, room, ticks, { locks }] = [freshKey(), new Room(), [] as Promise<void>[], site.a];
      const tick = async (): Promise<void> => {
        await using _lock = await locks.acquire(key);
        await room.visit(30);
      };
      const fourTicks = async (): Promise<void> => {
        const timer = setInterval(() => ticks.push(tick()) === 4 && clearInterval(timer), 10);
        await waitFor(() => ticks.length === 4);
        await Promise.all(ticks);
      };
      await (where === 'inside' ? locks.withLock(freshKey(), fourTicks) : fourTicks());
      expect(room).toMatchObject({ visits: 4, peak: 1 });
    },
  );

  test.concurrent('outside any scope, a bare handle is re-entered only through run', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    await using lock = await locks.acquire(key);
    expect(locks.current(key)).toBeUndefined();
    expect(await locks.tryAcquire(key)).toBeNull();
    expect(await lock.run(() => locks.withLock(key, { wait: 0 }, async ({ token }) => token))).toBe(lock.token);
    await expectHeld(site, key);
  });

  test.concurrent("a caller who is passed the lock does not inherit its forerunner's other holds", async () => {
    const [key, other, { locks }] = [freshKey(), freshKey(), site.a];
    let successor!: Promise<unknown>;
    const start = gate();
    const outside = start.opened.then(() => void (successor = locks.withLock(key, () => locks.tryAcquire(other))));
    await locks.withLock(other, async () => {
      await locks.withLock(key, async () => {
        start.open();
        await outside;
      });
      expect(await successor).toBeNull();
    });
  });
}
