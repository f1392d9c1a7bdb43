import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { LockLostError, LockUsageError } from 'nestjs-redis-lock';
import { gate } from '../../support/gate.js';
import { waitFor } from '../../support/wait-for.js';
import { DOORS } from '../doors.js';
import { Room } from '../room.js';
import { expectFree, expectHeld, freshKey, type Site } from '../site.js';

export function reentrancy(site: Site): void {
  describe.each(DOORS)('through %s', (_name, enter) => {
    test.concurrent('nested calls re-enter with the same token, and only the outermost releases', async () => {
      const [key, { a }] = [freshKey(), site];
      await enter(a, 'write', key, async ({ token }) => {
        for (const [, again] of DOORS) {
          const deepest = again(a, 'write', key, () => enter(a, 'write', key, async (lock) => lock.token));
          expect(await deepest).toBe(token);
        }
        const nested = await a.locks.tryAcquire(key);
        expect(nested?.token).toBe(token);
        await nested!.release();
        await expectHeld(site, key);
      });
      await expectFree(site, key);
    });

    test.concurrent('parallel branches inside a hold take turns, at every depth', async () => {
      const [key, room, { a }] = [freshKey(), new Room(), site];
      const fork = (work: () => Promise<unknown>): Promise<unknown> =>
        Promise.all([1, 2, 3].map(() => enter(a, 'write', key, work)));
      await enter(a, 'write', key, () => fork(() => fork(() => room.visit())));
      expect(room).toMatchObject({ visits: 9, peak: 1 });
    });

    test.concurrent('an awaited call that outlives its parent keeps the lock until it ends', async () => {
      const [key, finish, room, { a }] = [freshKey(), gate(), new Room(), site];
      let nested!: Promise<unknown>;
      await enter(a, 'write', key, async () => {
        nested = enter(a, 'write', key, (lock) => room.visit(finish.opened).then(() => lock.assertHeld()));
        await Promise.race([nested, waitFor(() => room.inside === 1)]);
      });
      await expectHeld(site, key);
      expect(await a.locks.tryAcquire(key)).toBeNull();
      finish.open();
      await nested;
      await expectFree(site, key);
    });

    test.concurrent('a call that nobody awaits runs after the hold, under a new token', async () => {
      const [key, room, done, { a }] = [freshKey(), new Room(), gate(), site];
      const tokens: number[] = [];
      await enter(a, 'write', key, async ({ token }) => {
        void enter(a, 'write', key, (lock) => room.visit().then(() => tokens.push(lock.token))).finally(done.open);
        await room.visit(20);
        tokens.push(token);
      });
      await done.opened;
      expect(room).toMatchObject({ visits: 2, peak: 1 });
      expect(tokens[1]).toBeGreaterThan(tokens[0]!);
    });

    test.concurrent('a call that is awaited only after it has queued re-enters', async () => {
      const [key, { a }] = [freshKey(), site];
      await enter(a, 'write', key, async ({ token }) => {
        const late = enter(a, 'write', key, async (lock) => lock.token);
        await setImmediate();
        await expectHeld(site, key);
        expect(await late).toBe(token);
      });
      await expectFree(site, key);
    });

    test.concurrent('work that starts after the release waits like anyone', async () => {
      const [key, start, { a }] = [freshKey(), gate(), site];
      let detached!: Promise<unknown[]>;
      await enter(a, 'write', key, async () => {
        detached = start.opened.then(async () => [a.locks.current(key), await a.locks.tryAcquire(key)]);
      });
      await using _held = await a.locks.acquire(key);
      start.open();
      expect(await detached).toEqual([undefined, null]);
    });

    test.concurrent('write then read re-enters, and keeps other readers out', async () => {
      const key = freshKey();
      await enter(site.a, 'write', key, async ({ token }) => {
        await enter(site.a, 'read', key, async (lock) => {
          expect(lock.token).toBe(token);
          expect(await site.b.locks.tryAcquire(key, { mode: 'read' })).toBeNull();
        });
      });
    });

    test.concurrent('read then write is refused, and the read lock stands', async () => {
      const key = freshKey();
      await enter(site.a, 'read', key, async () => {
        await expect(enter(site.a, 'write', key, async () => {})).rejects.toBeInstanceOf(LockUsageError);
        await expectHeld(site, key);
      });
    });
  });

  test.concurrent('the key is re-entered through a hold on another key', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    await locks.withLock(key, async ({ token }) => {
      const inner = locks.withLock(freshKey(), () => locks.withLock(key, { wait: 0 }, async (lock) => lock.token));
      expect(await inner).toBe(token);
    });
  });

  test.concurrent('a nested call is told of the loss too, and none starts under a lost lock', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    const outcomes: unknown[] = [];
    const note = (error: unknown): number => outcomes.push(error);
    await locks
      .withLock(key, { ttl: 600, renew: false }, async () => {
        await locks.withLock(key, (nested) => waitFor(() => nested.signal.aborted)).catch(note);
        await using _successor = await site.b.locks.acquire(key);
        await locks.withLock(key, { wait: 0 }, async () => note('entered')).catch(note);
      })
      .catch(note);
    expect(outcomes).toEqual([expect.any(LockLostError), expect.any(Error), expect.any(LockLostError)]);
  });

  test.concurrent('a branch that waits for its sibling keeps its deadline', async () => {
    const [key, finish, { locks }] = [freshKey(), gate(), site.a];
    await locks.withLock(key, async () => {
      const sibling = locks.withLock(key, () => finish.opened).then(() => {});
      await expect(locks.withLock(key, { wait: 30 }, async () => {})).rejects.toMatchObject({ code: 'LOCK_BUSY' });
      finish.open();
      await sibling;
    });
    await expectFree(site, key);
  });

  test.concurrent('branches that outlive their parent hear of the loss, inside or waiting', async () => {
    const [key, finish, { locks }] = [freshKey(), gate(), site.a];
    const [inside, waiting] = await locks.withLock(key, { ttl: 800, renew: false }, async () => {
      const branches = [
        locks.withLock(key, () => finish.opened),
        locks.withLock(key, { wait: Infinity }, async () => {}),
      ];
      await Promise.race([...branches, setImmediate()]);
      return branches;
    });
    await expect(waiting).rejects.toBeInstanceOf(LockLostError);
    finish.open();
    await expect(inside).rejects.toBeInstanceOf(LockLostError);
  });
}
