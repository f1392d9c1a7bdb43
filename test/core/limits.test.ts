import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { LockBusyError } from 'nestjs-redis-lock';
import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import { startApp } from '../support/app.js';
import { useMemoryApp } from './memory-app.js';

const fixture = useMemoryApp();

test('1,000 keys of 4 KiB each are taken in one call', async () => {
  const keys = Array.from({ length: 1000 }, (_, index) => String(index).padEnd(4096, '.'));
  await using _lock = await fixture.locks.acquire(keys);
  expect(await fixture.locks.tryAcquire(keys[999])).toBeNull();
});

test('100,000 callers wait on one key and are all served; the next is told busy at once', async () => {
  const { locks } = fixture;
  const lock = await locks.acquire('hot');
  let served = 0;
  const [forever, work] = [{ wait: Infinity }, () => served++];
  const waiters = Array.from({ length: 100_000 }, () => locks.withLock('hot', forever, work));
  const refused = locks.acquire('hot', forever);
  await expect(refused).rejects.toBeInstanceOf(LockBusyError);
  await expect(refused).rejects.toThrow(/100,?000/);
  await lock.release();
  await Promise.all(waiters);
  expect(served).toBe(100_000);
}, 120_000);

test('re-entry 2,000 deep keeps one token', async () => {
  const tokens = new Set();
  const descend = (depth) =>
    fixture.locks.withLock('k', async ({ token }) => {
      tokens.add(token);
      await Promise.resolve();
      return depth < 2000 ? descend(depth + 1) : depth;
    });
  expect([await descend(1), tokens.size]).toEqual([2000, 1]);
});

test.each(['wait', 'maxHold'])('a %s beyond what a Node timer can count does not end at once', async (name) => {
  // On the system's clock, since it is Node's timer that is under test.
  const { locks, close } = await startApp({ store: new InMemoryLockStore() });
  const first = await locks.acquire('k');
  const second = locks.withLock('k', { [name]: 2 ** 31 }, () => sleep(30, 'done'));
  await sleep(30);
  await first.release();
  expect(await second).toBe('done');
  await close();
});

test('a long-lived signal keeps no listener from waits that have ended', async () => {
  const { signal } = new AbortController();
  const turns = Array.from({ length: 5 }, () => fixture.locks.withLock('k', { signal }, () => {}));
  const tried = fixture.locks.tryAcquire('k', { signal, wait: 1 }).then((lock) => lock?.release());
  await Promise.all([...turns, tried, fixture.clock.advance(10)]);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});
