import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { LockBusyError, LockUnavailableError } from 'nestjs-redis-lock';
import { waitFor } from '../../support/wait-for.js';
import { expectFree, expectHeld, freshKey, queued, type Site } from '../site.js';

export function waiting(site: Site): void {
  describe.each([
    ['the same instance', 'a'],
    ['another instance', 'b'],
  ] as const)('behind a holder in %s', (_where, name) => {
    test.concurrent('a waiter with no deadline enters after the release, and not before', async () => {
      const key = freshKey();
      const lock = await site.a.locks.acquire(key);
      let released = false;
      const waiter = site[name].locks.withLock(key, { wait: Infinity }, async () => released);
      await sleep(200);
      released = true;
      await lock.release();
      expect(await waiter).toBe(true);
    });

    test.concurrent('a waiter is told busy only after its whole wait, and the holder keeps the lock', async () => {
      const key = freshKey();
      const lock = await site.a.locks.acquire(key);
      const start = performance.now();
      await expect(site[name].locks.acquire(key, { wait: 300 })).rejects.toBeInstanceOf(LockBusyError);
      // Node's timers count whole milliseconds, and may fire a little early.
      expect(performance.now() - start).toBeGreaterThan(295);
      lock.assertHeld();
      await expectHeld(site, key);
      await lock.release();
      await expectFree(site, key);
    });

    test.concurrent('a waiter that times out or aborts does not take those behind it along', async () => {
      const [key, controller, reason] = [freshKey(), new AbortController(), new Error('client left')];
      const lock = await site.a.locks.acquire(key);
      const { locks } = site[name];
      const hasty = locks.acquire(key, { wait: 100 });
      const aborted = locks.acquire(key, { signal: controller.signal });
      const patient = locks.withLock(key, async () => 'entered');
      await expect(hasty).rejects.toBeInstanceOf(LockBusyError);
      controller.abort(reason);
      await expect(aborted).rejects.toBe(reason);
      await lock.release();
      expect(await patient).toBe('entered');
    });

    test.concurrent('a short wait behind a long one keeps its own deadline', async () => {
      const key = freshKey();
      const lock = await site.a.locks.acquire(key);
      const patient = site[name].locks.withLock(key, { wait: Infinity }, async () => 'entered');
      await expect(site[name].locks.acquire(key, { wait: 50 })).rejects.toBeInstanceOf(LockBusyError);
      expect(await site[name].locks.tryAcquire(key)).toBeNull();
      await lock.release();
      expect(await patient).toBe('entered');
    });
  });

  test.concurrent('a signal that is already aborted takes nothing, even from tryAcquire', async () => {
    const [key, reason] = [freshKey(), new Error('too late')];
    await expect(site.a.locks.acquire(key, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
    await expect(site.a.locks.tryAcquire(key, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
    await expectFree(site, key);
  });

  test.concurrent('an abort while the request is on its way leaves the key free', async () => {
    const [key, controller] = [freshKey(), new AbortController()];
    const attempt = site.a.locks.acquire(key, { signal: controller.signal });
    controller.abort();
    await expect(attempt).rejects.toBe(controller.signal.reason);
    await expectFree(site, key);
  });

  test.concurrent('an abort after the grant does not touch the lock', async () => {
    const [key, controller] = [freshKey(), new AbortController()];
    await using lock = await site.a.locks.acquire(key, { signal: controller.signal });
    controller.abort();
    await expectHeld(site, key);
    expect(lock.signal.aborted).toBe(false);
  });

  test.concurrent('an instance whose only waiter gave up leaves the queue', async () => {
    const [key, controller] = [freshKey(), new AbortController()];
    await using _held = await site.a.locks.acquire(key);
    const attempt = site.b.locks.acquire(key, { signal: controller.signal });
    await queued(site, key);
    controller.abort();
    await expect(attempt).rejects.toBe(controller.signal.reason);
    await queued(site, key, 0);
  });

  test.concurrent("the module's ttl and wait are the defaults of every lock", async () => {
    const [key, other] = [freshKey(), await site.start({ ttl: '1m', wait: 0 })];
    await using _held = await other.locks.acquire(key);
    expect((await site.a.locks.inspect(key)).holders[0]!.expiresIn).toBeGreaterThan(30_000);
    const outcome = other.locks.acquire(key).catch((error: unknown) => error);
    expect(await Promise.race([outcome, sleep(5000, 'still waiting', { ref: false })])).toBeInstanceOf(LockBusyError);
  });

  test.concurrent('closing refuses waiters and newcomers, and lets the holder finish', async () => {
    const [key, other] = [freshKey(), await site.start()];
    const lock = await other.locks.acquire(key);
    const waiter = other.locks.acquire(key).catch((error: unknown) => error);
    const closed = other.close();
    expect(await waiter).toBeInstanceOf(LockUnavailableError);
    // Requests in flight may still take a free key, until Nest has called the last shutdown hook.
    const newcomer = () => other.locks.withLock(freshKey(), async () => null).catch((error: unknown) => error);
    expect(await waitFor(newcomer)).toBeInstanceOf(LockUnavailableError);
    await expectHeld(site, key);
    await lock.release();
    await closed;
    await expectFree(site, key);
  });

  test.concurrent('callers of one instance enter in order of arrival', async () => {
    const [key, order] = [freshKey(), [] as number[]];
    const lock = await site.a.locks.acquire(key);
    const arrivals = Array.from({ length: 30 }, (_, index) => index);
    const callers = arrivals.map((index) => site.b.locks.withLock(key, async () => order.push(index)));
    await lock.release();
    await Promise.all(callers);
    expect(order).toEqual(arrivals);
  });

  if (!site.quorum) {
    test.concurrent('instances enter in order of arrival', async () => {
      const [key, order] = [freshKey(), [] as number[]];
      const instances = [site.c, await site.start(), site.b];
      const lock = await site.a.locks.acquire(key);
      const callers = [];
      for (const [index, { locks }] of instances.entries()) {
        callers.push(locks.withLock(key, async () => order.push(index)));
        await queued(site, key, index + 1);
      }
      await lock.release();
      await Promise.all(callers);
      expect(order).toEqual([0, 1, 2]);
    });
  }

  test.concurrent('an instance that always has callers waiting does not starve another', async () => {
    const key = freshKey();
    let [turns, served] = [0, false];
    const greedy = Array.from({ length: 5 }, async () => {
      while (!served) await site.a.locks.withLock(key, () => sleep(1, turns++));
    });
    await waitFor(() => turns > 5);
    const outsider = site.b.locks.withLock(key, async () => 'entered').finally(() => (served = true));
    expect(await outsider).toBe('entered');
    await Promise.all(greedy);
  });
}
