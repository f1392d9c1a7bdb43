import { setImmediate } from 'node:timers/promises';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import { startApp } from '../support/app.js';
import { gate } from '../support/gate.js';
import { WrappedStore } from './wrapped-store.js';

let store, app, locks;
beforeEach(async () => {
  store = new WrappedStore();
  ({ locks } = app = await startApp({ store, shutdownTimeout: 0 }));
});
afterEach(() => app.close());

/** Puts every claim in doubt, and returns the function that gives the answer. */
function doubt() {
  const { opened, open } = gate();
  store.connection.doubt = () => opened;
  return (verdict) => {
    store.connection.doubt = () => undefined;
    if (verdict === 'lost') for (const claim of store.client.held()) claim.lose('Redis lost it');
    open();
  };
}

const outcome = (promise) =>
  Promise.race([promise.then(() => 'kept').catch(({ code }) => code === 'LOCK_LOST' && 'lost'), setImmediate('pending')]);

describe.each(['kept', 'lost'])('a lock in doubt that turns out %s', (verdict) => {
  async function expectToAwait(answer, promise) {
    expect(await outcome(promise)).toBe('pending');
    answer(verdict);
    expect(await outcome(promise)).toBe(verdict);
  }

  test('fails assertHeld without ending, and release still reports a real loss', async () => {
    const lock = await locks.acquire('k');
    const answer = doubt();
    expect(() => lock.assertHeld()).toThrow(LockLostError);
    expect(() => lock.assertHeld()).toThrow(/heartbeatTimeout/);
    expect((await locks.inspect('k')).holders).toHaveLength(1);
    await expectToAwait(answer, lock.release());
  });

  test('holds back the result of withLock, and the next caller, through a second doubt', async () => {
    let answer, entered;
    const first = locks.withLock('k', () => void (answer = doubt()));
    const second = locks.withLock('k', () => (entered = true));
    expect(await outcome(first)).toBe('pending');
    answer('kept');
    answer = doubt();
    await setImmediate();
    expect(entered).toBeUndefined();
    await expectToAwait(answer, first);
    expect(await second).toBe(true);
  });

  test('holds back extend', async () => {
    const lock = await locks.acquire(['j', 'k']);
    await expectToAwait(doubt(), lock.extend('1m'));
  });

  test.each(['withLock', 'acquire'])('holds back re-entry by %s', async (method) => {
    const lock = await locks.acquire('k');
    let entered = false;
    const enter = () => (entered = true);
    await lock.run(async () => {
      const answer = doubt();
      const nested = method === 'acquire' ? locks.acquire('k').then(enter) : locks.withLock('k', enter);
      await outcome(nested);
      expect(entered).toBe(false);
      await expectToAwait(answer, nested);
    });
    expect(entered).toBe(verdict === 'kept');
  });

  test('is no leader meanwhile', async () => {
    const term = gate();
    const leadership = locks.lead('k', () => term.opened);
    await setImmediate();
    const answer = doubt();
    expect(leadership.isLeader).toBe(false);
    answer(verdict);
    await setImmediate();
    expect(leadership.isLeader).toBe(verdict === 'kept');
    term.open();
  });
});

test('a lease that runs out ends the wait for an answer that never comes', async () => {
  const work = locks.withLock('k', { ttl: 100, renew: false }, () => void doubt());
  await expect(work).rejects.toThrow(/ran out/);
});
