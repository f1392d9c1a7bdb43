import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { LockLostError, LockUsageError } from 'nestjs-redis-lock';
import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import { startApp } from '../support/app.js';
import { gate } from '../support/gate.js';

const transaction = new AsyncLocalStorage();
let store, app, locks, commit, inTransaction, events;
beforeEach(async () => {
  store = new InMemoryLockStore();
  ({ locks } = app = await startApp({ store, shutdownTimeout: 0, releaseAfter: () => transaction.getStore() }));
  const { opened, open } = gate();
  commit = () => (open(), setImmediate());
  inTransaction = (fn) => transaction.run(opened, fn);
  events = [];
  locks.events$.subscribe(({ type }) => events.push(type));
});
afterEach(() => app.close());

const isHeld = async (key) => (await locks.inspect(key)).holders.length > 0;
const tokenOf = (key, options = {}) => locks.withLock(key, options, ({ token }) => token);

test('the caller returns, and the lock stays until the promise resolves', async () => {
  await inTransaction(() => tokenOf('k'));
  expect(await locks.tryAcquire('k')).toBeNull();
  expect(events).toEqual(['acquired', 'busy']);
  await commit();
  expect([await isHeld('k'), events.at(-1)]).toEqual([false, 'released']);
  await inTransaction(() => tokenOf('k'));
  expect(await isHeld('k')).toBe(false);
});

test('a rejection frees it too, after work that threw', async () => {
  let rollBack;
  const ending = new Promise((_, reject) => (rollBack = reject));
  await expect(transaction.run(ending, () => locks.withLock('k', () => Promise.reject(7)))).rejects.toBe(7);
  expect(await isHeld('k')).toBe(true);
  rollBack(new Error('rolled back'));
  await setImmediate();
  expect(await isHeld('k')).toBe(false);
});

test('code under the same promise takes the key again, one call at a time', async () => {
  let [inside, peak] = [0, 0];
  const visit = () =>
    locks.withLock('k', { wait: 1000 }, async () => {
      peak = Math.max(peak, ++inside);
      await setImmediate();
      inside--;
      return [await tokenOf('k'), await tokenOf(['k', 'other'])];
    });
  const tokens = await inTransaction(async () => [await Promise.all([visit(), visit(), visit()]), await visit()]);
  expect([new Set(tokens.flat(2)).size, peak]).toEqual([1, 1]);
  expect(await isHeld('other')).toBe(true);
  await commit();
  expect([await isHeld('k'), await isHeld('other')]).toEqual([false, false]);
});

test('a transaction inside a hold re-enters it repeatedly, and keeps it past the holder', async () => {
  await locks.withLock('k', async ({ token }) => {
    const tokens = await inTransaction(async () => [...(await Promise.all([tokenOf('k'), tokenOf('k')])), await tokenOf('k')]);
    expect(tokens).toEqual([token, token, token]);
  });
  expect(await isHeld('k')).toBe(true);
  await commit();
  expect(await isHeld('k')).toBe(false);
});

test('a loop over permits does not run out of them', async () => {
  await inTransaction(async () => {
    for (let i = 0; i < 5; i++) await (await locks.acquire('k', { limit: 2, wait: 0 })).release();
  });
  expect((await locks.inspect('k')).holders).toHaveLength(1);
});

test('a loss in that time aborts the signal, and is logged and emitted', async () => {
  const signal = await inTransaction(() => locks.withLock('k', (lock) => lock.signal));
  await store.simulateLoss('k');
  await expect(inTransaction(() => tokenOf('k'))).rejects.toBeInstanceOf(LockLostError);
  await commit();
  expect([signal.aborted, events]).toEqual([true, ['acquired', 'lost']]);
  expect(app.logs.filter((line) => line.includes('was lost'))).toHaveLength(1);
});

test('maxHold frees a lock whose promise never settles', async () => {
  const signal = await inTransaction(() => locks.withLock('k', { maxHold: 30 }, (lock) => lock.signal));
  await tokenOf('k');
  expect(signal.reason.message).toMatch(/maxHold/);
});

test('a bad releaseAfter, or a bad result of it, is refused by name', async () => {
  await expect(startApp({ store, releaseAfter: 'commit' })).rejects.toThrow(/releaseAfter must be a function/);
  await expect(transaction.run(true, () => tokenOf('k'))).rejects.toBeInstanceOf(LockUsageError);
  expect(await isHeld('k')).toBe(false);
});

test('each call that finishes under a lost lock gets its own result in the error, which logs leave out', async () => {
  let inner;
  const work = async () => (await store.simulateLoss('k'), 'inner');
  const outer = await locks
    .withLock('k', async () => ((inner = await locks.withLock('k', work).catch((error) => error)), 'outer'))
    .catch((error) => error);
  expect([inner.result, outer.result, inner.message]).toEqual(['inner', 'outer', outer.message]);
  expect(Object.keys(outer)).not.toContain('result');
});

test('a campaign that starts after the leaders have stepped down never leads', async () => {
  locks.stepDown();
  let terms = 0;
  const leadership = locks.lead('k', () => terms++);
  await setImmediate();
  await leadership.stop();
  expect(terms).toBe(0);
});
