import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import { filter } from 'rxjs';
import { waitFor } from '../../support/wait-for.js';
import { expectFree, freshKey, type Site } from '../site.js';

export function events(site: Site): void {
  /** Fills with the events of one key in instance a. */
  function watch(key: string): Record<string, unknown>[] {
    const seen: Record<string, unknown>[] = [];
    site.a.locks.events$.pipe(filter((event) => event.key === key)).subscribe((event) => seen.push({ ...event }));
    return seen;
  }

  test.concurrent('a hold gives acquired and released with their times, and re-entry gives nothing', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    const seen = watch(key);
    const blocker = await site.b.locks.acquire(key);
    const [token] = await Promise.all([
      locks.withLock(key, (lock) => locks.withLock(key, () => sleep(60, lock.token))),
      sleep(110).then(() => blocker.release()),
    ]);
    expect(seen).toMatchObject([
      { type: 'acquired', token },
      { type: 'released', token },
    ]);
    expect(seen[0]!.waited).toBeGreaterThan(100);
    expect(seen[1]!.held).toBeGreaterThan(50);
  });

  test.concurrent('a wait that runs out gives busy, also from tryAcquire', async () => {
    const key = freshKey();
    const seen = watch(key);
    await using _held = await site.b.locks.acquire(key);
    await site.a.locks.tryAcquire(key, { wait: 60 });
    expect(seen).toMatchObject([{ type: 'busy' }]);
    expect(seen[0]!.waited).toBeGreaterThan(50);
  });

  test.concurrent('a lost lock gives lost once, without anyone asking, and no released', async () => {
    const key = freshKey();
    const seen = watch(key);
    const lock = await site.a.locks.acquire(key, { ttl: 600, renew: false });
    await waitFor(() => seen.length === 2);
    await expect(lock.release()).rejects.toBeInstanceOf(LockLostError);
    expect(seen).toMatchObject([
      { type: 'acquired' },
      { type: 'lost', token: lock.token, held: expect.any(Number), error: expect.any(LockLostError) },
    ]);
  });

  test.concurrent("events arrive in their caller's async context", async () => {
    const [key, callers, seen] = [freshKey(), new AsyncLocalStorage<string>(), [] as string[]];
    site.a.locks.events$.subscribe((event) => event.key === key && seen.push(`${callers.getStore()} ${event.type}`));
    await Promise.all(['x', 'y'].map((name) => callers.run(name, () => site.a.locks.withLock(key, async () => {}))));
    expect(seen.sort()).toEqual(['x acquired', 'x released', 'y acquired', 'y released']);
  });

  test.concurrent('a listener that throws harms neither the lock nor other listeners', async () => {
    const [key, { locks }] = [freshKey(), await site.start()];
    const seen: string[] = [];
    locks.events$.subscribe(() => {
      throw new Error('bad listener');
    });
    locks.events$.subscribe(({ type }) => seen.push(type));
    expect(await locks.withLock(key, async () => 'done')).toBe('done');
    await expectFree(site, key);
    // RxJS rethrows a listener's error from a timer, which would end the process.
    await sleep(20);
    expect(seen).toEqual(['acquired', 'released']);
  });
}
