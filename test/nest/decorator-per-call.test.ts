import { getEventListeners } from 'node:events';
import { describe, expect, test } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { LockBusyError, Locked, LockService, LockUsageError } from 'nestjs-redis-lock';
import { lastValueFrom, Observable, of, toArray } from 'rxjs';
import { waitFor } from '../support/wait-for.js';
import { boot, isLocked, logs, server } from './fixtures/harness.js';

async function start(options) {
  const decorator = Locked({ key: 'k', ...options });

  @Injectable()
  class Orders {
    tenant = 'acme';

    @decorator
    async place(_argument?, work?) {
      return work ? work() : 'ran';
    }

    @decorator
    watch(_argument?): Observable<string> {
      return of('ran');
    }
  }
  const app = await boot({ providers: [Orders] });
  return { orders: app.get(Orders), locks: app.get(LockService), elsewhere: (await boot()).get(LockService) };
}

const DOORS = [
  ['a promise', (orders, argument?) => orders.place(argument)],
  ['an Observable', (orders, argument?) => lastValueFrom(orders.watch(argument))],
] as const;

test('key gets the instance', async () => {
  const { orders } = await start({ key: ([id], _, self) => `${self.tenant}:${id}` });

  expect(await orders.place(7, () => isLocked('acme:7'))).toBe(true);
});

describe('options', () => {
  test('gets the arguments, the context and the instance', async () => {
    const seen = [];
    const { orders } = await start({ options: (...given) => void seen.push(given) });

    await orders.place(7);

    expect(seen).toEqual([[[7], undefined, orders]]);
  });

  test.each([
    [{ ttl: '40s' }, 40_000],
    [{ ttl: undefined }, 20_000],
    [undefined, 20_000],
  ])('lays %j over the fixed options', async (given, ttl) => {
    const { orders } = await start({ ttl: '20s', options: ([options]) => options });

    const left = await orders.place(given, () => server.admin.pttl('lock:k'));

    expect(left).toBeGreaterThan(ttl - 5000);
    expect(left).toBeLessThanOrEqual(ttl + 5000);
  });

  test('chooses the kind of lock for each call', async () => {
    const { orders, elsewhere } = await start({ wait: 0, options: ([mode]) => ({ mode }) });
    await using _ = await elsewhere.acquire('k', { mode: 'read' });

    expect(await orders.place('read')).toBe('ran');
    await expect(orders.place('write')).rejects.toThrow(LockBusyError);
  });

  test('must be a function', () => {
    expect(() => Locked({ key: 'k', options: { ttl: 500 } })).toThrow(/options must be a function/);
  });

  describe.each(DOORS)('of a method that gives %s', (_, call) => {
    test('stops the wait with its signal, and gives up the place in the queue', async () => {
      const { orders, elsewhere } = await start({ wait: Infinity, onBusy: () => 'busy', options: ([signal]) => ({ signal }) });
      await using _ = await elsewhere.acquire('k');
      const [client, reason] = [new AbortController(), new Error('gone')];
      const outcome = call(orders, client.signal).catch((error) => error);
      await waitFor(async () => (await elsewhere.inspect('k')).waiting === 1);

      client.abort(reason);

      expect(await outcome).toBe(reason);
      await waitFor(async () => (await elsewhere.inspect('k')).waiting === 0);
    });

    test('does not run for a signal that has aborted, and leaves no listener on one that has not', async () => {
      const { orders } = await start({ options: ([signal]) => ({ signal }) });
      const { signal } = new AbortController();

      await expect(call(orders, AbortSignal.abort('gone'))).rejects.toBe('gone');
      expect(await call(orders, signal)).toBe('ran');
      expect(getEventListeners(signal, 'abort')).toEqual([]);
    });

    test.each([
      [Promise.resolve({ limit: 2 }), /not a promise/],
      ['5s', /an object of lock options/],
      [{ timeout: 5 }, /timeout/],
      [{ signal: 'stop' }, /an AbortSignal/],
    ])('fails the call for the result %p', async (given, message) => {
      const { orders } = await start({ options: () => given });

      await expect(call(orders)).rejects.toThrow(LockUsageError);
      await expect(call(orders)).rejects.toThrow(message);
    });
  });
});

describe('an onBusy function', () => {
  describe.each(DOORS)('of a method that gives %s', (_, call) => {
    test('answers instead, and only when the lock is busy', async () => {
      const { orders, elsewhere } = await start({ wait: 0, onBusy: async (...given) => given });
      expect(await call(orders, 7)).toBe('ran');
      await using _ = await elsewhere.acquire('k');

      expect(await call(orders, 7)).toEqual([expect.any(LockBusyError), [7], orders]);
    });

    test('throws instead', async () => {
      const onBusy = () => {
        throw new RangeError('try later');
      };
      const { orders, elsewhere } = await start({ wait: 0, onBusy });
      await using _ = await elsewhere.acquire('k');

      await expect(call(orders)).rejects.toThrow(RangeError);
    });
  });

  test('may give a stream in place of a stream', async () => {
    const { orders, elsewhere } = await start({ wait: 0, onBusy: () => of(1, 2) });
    await using _ = await elsewhere.acquire('k');

    expect(await lastValueFrom(orders.watch().pipe(toArray()))).toEqual([1, 2]);
  });

  test('leaves the wait as it is', async () => {
    const { orders, elsewhere } = await start({ onBusy: () => 'busy' });
    const lock = await elsewhere.acquire('k');
    const outcome = orders.place();
    await waitFor(async () => (await elsewhere.inspect('k')).waiting === 1);

    await lock.release();

    expect(await outcome).toBe('ran');
  });

  test('does not answer for another lock that the method finds busy', async () => {
    const { orders, locks, elsewhere } = await start({ onBusy: () => 'busy' });
    await using _ = await elsewhere.acquire('other');

    await expect(orders.place(7, () => locks.acquire('other', { wait: 0 }))).rejects.toThrow(LockBusyError);
  });
});

describe('a key that was built from a missing value', () => {
  const warnings = () => logs.filter((line) => line.includes('as a part'));

  test.each(['user:undefined', 'null', 'a/null/b', 'user_undefined', '{null}:x', 'cart:[object Object]'])(
    'is locked as %s, with one warning for each method',
    async (key) => {
      const { orders } = await start({ key: ([given]) => given });

      expect(await orders.place(key, () => isLocked(key))).toBe(true);
      await orders.place(`${key}:2`);
      await lastValueFrom(orders.watch(['fine', key]));

      const line = (method) => expect.stringContaining(`Orders.${method}() locks the key "${key}"`);
      expect(warnings()).toEqual([line('place'), line('watch')]);
    },
  );

  test('is not suspected in a longer word', async () => {
    const { orders } = await start({ key: ([given]) => given });

    await orders.place(['nullable:1', 'annulled', 'undefined2', 'énull']);

    expect(warnings()).toEqual([]);
  });

  test('stays on one line of the log', async () => {
    const { orders } = await start({ key: 'a\nnull' });

    await orders.place();

    expect(warnings()).toEqual([expect.stringContaining(String.raw`"a\nnull"`)]);
  });
});
