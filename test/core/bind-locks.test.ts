import 'reflect-metadata';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { LockBusyError, Locked, LockLostError } from 'nestjs-redis-lock';
import { bindLocks, InMemoryLockStore, ManualClock } from 'nestjs-redis-lock/testing';
import { Room } from '../contract/room.js';
import { startApp } from '../support/app.js';

class Orders {
  @Locked({ key: 'k' })
  async place(work) {
    return work();
  }
}

test('an instance that is not bound is pointed to bindLocks', async () => {
  await expect(new Orders().place(() => {})).rejects.toThrow('bindLocks');
});

test('the methods of a bound instance exclude each other, and re-enter', async () => {
  const [orders, room] = [bindLocks(new Orders()), new Room()];
  await Promise.all([1, 2, 3].map(() => orders.place(() => orders.place(() => room.visit(setImmediate())))));
  expect(room).toMatchObject({ visits: 3, peak: 1 });
  expect(orders).toEqual(new Orders());
});

test.each([
  ['share no lock by default', () => undefined, 2],
  ['share the locks of one store', () => new InMemoryLockStore(), 1],
])('two instances %s', async (_, makeStore, peak) => {
  const [store, room] = [makeStore(), new Room()];
  const [first, second] = [bindLocks(new Orders(), store), bindLocks(new Orders(), store)];
  await Promise.all([first, second].map((orders) => orders.place(() => room.visit(setImmediate()))));
  expect(room.peak).toBe(peak);
  expect(await first.place(() => second.place(() => 'entered'))).toBe('entered');
});

test("the store's clock ends a wait for an app's lock, and the store simulates a loss", async () => {
  const clock = new ManualClock();
  const store = new InMemoryLockStore({ clock });
  const [orders, app] = [bindLocks(new Orders(), store), await startApp({ store })];
  const lock = await app.locks.acquire('k');
  await Promise.all([expect(orders.place(() => {})).rejects.toThrow(LockBusyError), clock.advance('11s')]);
  await lock.release();

  await expect(orders.place(() => store.simulateLoss('k'))).rejects.toThrow(LockLostError);
  await app.close();
});

test('a class, or a store that is none, is refused', () => {
  expect(() => bindLocks(Orders)).toThrow('an instance');
  expect(() => bindLocks(new Orders(), { store: new InMemoryLockStore() })).toThrow('an InMemoryLockStore');
});
