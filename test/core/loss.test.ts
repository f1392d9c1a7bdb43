import { expect, test } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import { useMemoryApp } from './memory-app.js';

const fixture = useMemoryApp();

test('simulateLoss aborts the signal, fails withLock, and logs the loss', async () => {
  const { locks, store, app } = fixture;
  let reason;
  const work = locks.withLock('line\nbreak', async ({ signal }) => {
    await store.simulateLoss('line\nbreak');
    reason = signal.reason;
  });
  await expect(work).rejects.toBeInstanceOf(LockLostError);
  expect(reason).toBeInstanceOf(LockLostError);
  expect(app.logs.filter((line) => line.includes(String.raw`line\nbreak`))).toHaveLength(1);
});

test('simulateLoss lets the next waiter in, and spares other keys', async () => {
  const { locks, store } = fixture;
  await using other = await locks.acquire('other');
  const lost = await locks.acquire('k');
  const waiter = locks.acquire('k', { wait: 3000 });
  await store.simulateLoss('k');
  await using next = await waiter;
  expect(() => lost.assertHeld()).toThrow(LockLostError);
  expect([other.signal.aborted, next.signal.aborted, next.token > lost.token]).toEqual([false, false, true]);
});

test('simulateLoss reaches every reader', async () => {
  const readers = await Promise.all([1, 2].map(() => fixture.locks.acquire('k', { mode: 'read' })));
  await fixture.store.simulateLoss('k');
  expect(readers.map(({ signal }) => signal.aborted)).toEqual([true, true]);
});

test('simulateLoss of a free key does not touch its next holder', async () => {
  await fixture.store.simulateLoss('k');
  expect(await fixture.locks.withLock('k', async ({ signal }) => signal.aborted)).toBe(false);
});

test('release rejects for a loss that nobody has seen, but not for one that the signal has reported', async () => {
  const [unseen, seen] = [await fixture.locks.acquire('unseen'), await fixture.locks.acquire('seen')];
  const { signal } = seen;
  for (const key of ['unseen', 'seen']) await fixture.store.simulateLoss(key);
  expect(signal.aborted).toBe(true);
  await expect(unseen.release()).rejects.toBeInstanceOf(LockLostError);
  await expect(seen.release()).resolves.toBeUndefined();
});

test('simulateLoss reaches a holder whose grant is still on its way', async () => {
  let aborted = true;
  const work = fixture.locks.withLock('k', ({ signal }) => losing.then(() => ({ aborted } = signal)));
  const losing = fixture.store.simulateLoss('k');
  await expect(work).rejects.toBeInstanceOf(LockLostError);
  expect(aborted).toBe(true);
});
