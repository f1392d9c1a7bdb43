import { hostname } from 'node:os';
import { expect, test } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import { waitFor } from '../../support/wait-for.js';
import { expectFree, freshKey, queued, type Site } from '../site.js';

export function operations(site: Site): void {
  test.concurrent('inspect shows nobody on a free key', async () => {
    expect(await site.a.locks.inspect(freshKey())).toEqual({ holders: [], waiting: 0, foreign: false });
  });

  test.concurrent('inspect names the holder, and counts waiting instances rather than callers', async () => {
    const key = freshKey();
    const lock = await site.a.locks.acquire(key, { ttl: '20s' });
    const waiters = [site.b, site.b, site.b, site.c].map(({ locks }) => locks.withLock(key, async () => {}));
    await queued(site, key, 2);
    const { holders } = await site.b.locks.inspect(key);
    const times = { expiresIn: expect.any(Number), heldFor: expect.any(Number) };
    expect(holders).toEqual([{ host: hostname(), pid: process.pid, token: lock.token, mode: 'write', ...times }]);
    expect(holders[0]!.expiresIn).toBeGreaterThan(10_000);
    expect(holders[0]!.expiresIn).toBeLessThanOrEqual(20_000);
    await lock.release();
    await Promise.all(waiters);
  });

  test.concurrent('after a local pass, inspect shows the new token long before a renewal is due', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    const [, next] = await Promise.all([
      locks.withLock(key, { ttl: '5m' }, async () => {}),
      locks.acquire(key, { ttl: '5m' }),
    ]);
    await using _held = next;
    await waitFor(async () => (await site.b.locks.inspect(key)).holders[0]!.token === next.token);
  });

  test.concurrent('inspect lists every reader', async () => {
    const key = freshKey();
    await using first = await site.a.locks.acquire(key, { mode: 'read' });
    await using second = await site.b.locks.acquire(key, { mode: 'read' });
    const { holders } = await site.c.locks.inspect(key);
    expect(holders.map(({ token }) => token).sort()).toEqual([first.token, second.token].sort());
  });

  test.concurrent.each([
    ['another instance', 'b', { ttl: 1500 }],
    ['its own instance', 'a', { ttl: 1500 }],
    ['another instance, on a fixed lease', 'b', { ttl: 1500, renew: false }],
  ] as const)('forceRelease from %s tells the holder before the waiter enters', async (_from, name, options) => {
    const key = freshKey();
    const { signal, token } = await site.a.locks.acquire(key, options);
    const waiter = site.c.locks.withLock(key, async (lock) => [signal.aborted, lock.token > token]);
    await site[name].locks.forceRelease(key);
    expect(signal.reason).toBeInstanceOf(LockLostError);
    expect(await waiter).toEqual([true, true]);
  });

  test.concurrent('forceRelease frees every reader', async () => {
    const key = freshKey();
    const readers = await Promise.all(
      [site.a, site.b].map(({ locks }) => locks.acquire(key, { mode: 'read', ttl: 1500 })),
    );
    await site.c.locks.forceRelease(key);
    expect(readers.map(({ signal }) => signal.aborted)).toEqual([true, true]);
    await expectFree(site, key);
  });

  test.concurrent('forceRelease spares the next holder, even one in the same instance', async () => {
    const key = freshKey();
    await site.a.locks.acquire(key, { ttl: 1500 });
    const waiter = site.a.locks.acquire(key, { ttl: 1500 });
    await site.b.locks.forceRelease(key);
    await using next = await waiter;
    await next.extend(1500);
    expect(next.signal.aborted).toBe(false);
  });

  test.concurrent('forceRelease ends a minHold', async () => {
    const key = freshKey();
    await site.a.locks.withLock(key, { minHold: '5m' }, async () => {});
    await site.b.locks.forceRelease(key);
    await expectFree(site, key);
  });

  test.concurrent('forceRelease of a free key does nothing', async () => {
    const key = freshKey();
    await site.a.locks.forceRelease(key);
    await expectFree(site, key);
  });
}
