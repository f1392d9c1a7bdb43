import { beforeEach, describe, expect, jest, test } from '@jest/globals';
import { LockBusyError, LockLostError } from 'nestjs-redis-lock';
import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import { concatMap, Subject } from 'rxjs';
import { startApp } from '../support/app.js';
import { gate } from '../support/gate.js';
import { useMemoryApp } from './memory-app.js';

const fixture = useMemoryApp();
let locks, clock, delay;
beforeEach(() => void ({ locks, clock, delay } = fixture));

const ignore = () => {};

/** Holds the key for 100 ms, in which `start` is given a call on the same key. Resolves with the order of events. */
async function orderOf(start, options = {}) {
  const order = [];
  const holding = locks.withLock('k', async () => {
    await start(() => locks.withLock('k', options, () => void order.push('nested')));
    await delay(100);
    order.push('parent');
  });
  await clock.advance(500);
  await holding;
  return order;
}

describe('a nested call', () => {
  test.each([
    ['void', (call) => void call()],
    ['catch', (call) => void call().catch(ignore)],
    ['finally', (call) => void call().finally(ignore)],
    ['catch, then finally', (call) => void call().catch(ignore).finally(ignore)],
    ['then with no fulfilment handler', (call) => void call().then(undefined, ignore)],
    ['setImmediate', (call) => void setImmediate(call)],
    ['nextTick', (call) => process.nextTick(call)],
    ['queueMicrotask', (call) => queueMicrotask(call)],
    ['forEach', (call) => [1].forEach(call)],
    ['a detached hold on another key', (call) => void locks.withLock('other', async () => await call())],
    ['outside', (call) => void locks.outside(async () => await call())],
  ])('runs after the hold when it is started by %s', async (_, start) => {
    expect(await orderOf(start)).toEqual(['parent', 'nested']);
  });

  test.each([
    ['await', async (call) => await call()],
    ['then', (call) => call().then(ignore)],
    ['catch and await', async (call) => await call().catch(ignore)],
    ['finally and await', async (call) => await call().finally(ignore)],
    ['Promise.all', (call) => Promise.all([call(), 1])],
    ['Promise.allSettled', (call) => Promise.allSettled([call(), 1])],
    ['Promise.any', (call) => Promise.any([call(), Promise.reject()])],
    ['a late await', async (call) => {
      const pending = call();
      await delay(50);
      await pending;
    }],
    ['a late await of a hold on another key', async (call) => {
      const pending = locks.withLock('other', call);
      await delay(50);
      await pending;
    }],
  ])('re-enters when it is followed by %s', async (_, start) => {
    expect(await orderOf(start)).toEqual(['nested', 'parent']);
  });

  test.each([
    ['outside any hold', (fn) => fn()],
    ['inside a hold on another key', (fn) => locks.withLock('other', fn)],
  ])('re-enters from a lazy thenable that the work returns, %s', async (_, around) => {
    // oxlint-disable-next-line unicorn/no-thenable -- it stands for a query builder
    const query = { then: (resolve, reject) => locks.withLock('k', { wait: 0 }, () => 'entered').then(resolve, reject) };
    expect(await around(() => locks.withLock('k', () => query))).toBe('entered');
  });

  test.each([
    ['one key', 'k', {}],
    ['one key with a minHold', 'k', { minHold: '1m' }],
    ['several keys, of which another is busy', ['k', 'taken'], { wait: 0 }],
    ['several keys with a minHold', ['k', 'free'], { minHold: '1m' }],
  ])('for %s is told that the lease ran out in a stall, and keeps nothing', async (_, key, options) => {
    await using _taken = await locks.acquire('taken', { ttl: '1h' });
    const work = jest.fn();
    let nested;
    const holding = locks.withLock('k', { ttl: 1000 }, async () => {
      clock.stall(990);
      nested = await locks.withLock(key, options, work).catch((error) => error);
    });
    await expect(holding).rejects.toBeInstanceOf(LockLostError);
    expect(nested).toBeInstanceOf(LockLostError);
    expect(work).not.toHaveBeenCalled();
    await locks.withLock(['k', 'free'], { wait: 0 }, ignore);
  });

  test('that re-enters asks nothing of the store', async () => {
    const store = new InMemoryLockStore({ clock });
    const connect = jest.spyOn(store, 'connect');
    const app = await startApp({ store });
    const acquire = jest.spyOn(connect.mock.results[0].value, 'acquire');
    await app.locks.withLock('k', async () => {
      await app.locks.withLock('k', ignore);
      const late = app.locks.withLock('k', ignore);
      await clock.advance(500);
      await late;
    });
    expect(acquire).toHaveBeenCalledTimes(1);
    await app.close();
  });

  test('with reentrant: false waits like anyone, even behind a helper that awaits it', async () => {
    const helper = async (call) => await call();
    expect(await orderOf((call) => void helper(call), { reentrant: false })).toEqual(['parent', 'nested']);
  });

  test('that starts the next round lets go between rounds', async () => {
    const tokens = [];
    const round = () =>
      locks.withLock('k', async ({ token }) => {
        await delay(10);
        if (tokens.push(token) < 5) void round();
      });
    void round();
    await clock.advance(100);
    expect(new Set(tokens).size).toBe(5);
  });

  test('that nobody awaits is cancelled by its signal', async () => {
    const controller = new AbortController();
    let reason;
    const start = (call) => {
      call().catch((error) => (reason = error));
      controller.abort('gone');
    };
    expect(await orderOf(start, { signal: controller.signal })).toEqual(['parent']);
    expect(reason).toBe('gone');
  });
});

test("the module's reentrant is the default, which a call overrides", async () => {
  const app = await startApp({ store: fixture.store, reentrant: false, wait: 0 });
  await app.locks.withLock('k', async () => {
    await expect(app.locks.withLock('k', ignore)).rejects.toThrow(LockBusyError);
    expect(await app.locks.withLock('k', { reentrant: true }, () => 'entered')).toBe('entered');
  });
  await app.close();
});

test('outside returns what its function returns, and the hold goes on after it', async () => {
  await locks.withLock('k', async (lock) => {
    expect(locks.outside(() => [locks.current()])).toEqual([undefined]);
    expect(locks.current()).toBe(lock);
  });
  expect(() => locks.outside(Promise.resolve())).toThrow('a function');
});

test("outside keeps a shared queue from running one job in another's hold", async () => {
  const jobs = new Subject();
  jobs.pipe(concatMap(({ job, resolve }) => locks.outside(job).then(resolve))).subscribe();
  const throttled = (job) => new Promise((resolve) => jobs.next({ job, resolve }));
  const [order, inside] = [[], gate()];
  const pay = locks.withLock('k', async () => {
    inside.open();
    await throttled(() => delay(50));
    await delay(50);
    order.push('pay');
  });
  const refund = inside.opened.then(() => throttled(() => locks.withLock('k', () => order.push('refund'))));
  await clock.advance(200);
  await Promise.all([pay, refund]);
  expect(order).toEqual(['pay', 'refund']);
});

describe('a caller that waits for its own lock', () => {
  const wait = 300;

  test.each([
    ['through a callback', /nothing awaits it.*Await it/, function theCaller() {
      return new Promise((resolve, reject) => void locks.withLock('k', { wait }, resolve).catch(reject));
    }],
    ['for several keys', /nothing awaits it/, function theCaller() {
      return new Promise((resolve, reject) => void locks.withLock(['a', 'k'], { wait }, resolve).catch(reject));
    }],
    ['through outside', /locks\.outside\(\)/, function theCaller() {
      return locks.outside(() => locks.withLock('k', { wait }, ignore));
    }],
    ['with reentrant: false', /reentrant is false/, function theCaller() {
      return locks.withLock('k', { wait, reentrant: false }, ignore);
    }],
    ['for another permit', /always takes a new permit/, function theCaller() {
      return locks.acquire('k', { wait, limit: 1 });
    }],
  ])('%s is told so when its wait ends, with a stack', async (_, message, theCaller) => {
    let error;
    const holding = locks.withLock('k', theCaller).catch((thrown) => (error = thrown));
    await clock.advance(wait - 1);
    expect(error).toBeUndefined();
    await clock.advance(2);
    await holding;
    expect(error).toBeInstanceOf(LockBusyError);
    expect(error.message).toMatch(message);
    expect(error.stack).toContain('theCaller');
  });

  test('still gets its stack after a long loop of re-entries', async () => {
    const theCaller = () => new Promise((_, reject) => void locks.withLock('k', { wait }, ignore).catch(reject));
    const looped = gate();
    const holding = locks.withLock('k', async () => {
      for (let entry = 0; entry < 500; entry++) await locks.withLock('k', ignore);
      looped.open();
      await delay(100);
      await theCaller();
    });
    const [error] = await Promise.all([holding.catch((thrown) => thrown), looped.opened.then(() => clock.advance(500))]);
    expect(error.stack).toContain('theCaller');
  });

  test('behind a bare handle is pointed to run', async () => {
    async function theCaller() {
      await using _lock = await locks.acquire('k');
      await locks.withLock('k', { wait }, ignore);
    }
    const [error] = await Promise.all([theCaller().catch((thrown) => thrown), clock.advance(wait + 1)]);
    expect(error.message).toContain('lock.run()');
    expect(error.stack).toContain('theCaller');
  });

  test("is not suspected when another job's hold is in the way", async () => {
    const holding = locks.withLock('k', () => delay(1000));
    const waiting = locks.withLock('job', () => locks.withLock('k', { wait }, ignore)).catch((thrown) => thrown);
    await clock.advance(1000);
    expect((await waiting).message).toContain('someone else');
    await holding;
  });
});
