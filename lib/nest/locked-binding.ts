import { Logger } from '@nestjs/common';
import { invalidValue } from '../core/api/invalid-value.js';
import { LockManager } from '../core/manager/lock-manager.js';
import { InMemoryLockStore } from '../stores/memory/in-memory-lock.store.js';
import { bindService } from './service-lookup.js';

/** Instances on one store act as providers of one app, so that one's method re-enters the other's hold. */
const managers = new WeakMap<InMemoryLockStore, LockManager>();

/** Makes the `@Locked` methods of an instance made with `new` work, in memory, and returns it. Nothing needs closing. */
export function bindLocks<T extends object>(instance: T, store: InMemoryLockStore = new InMemoryLockStore()): T {
  if (typeof instance !== 'object' || instance === null) {
    throw invalidValue('The first argument of bindLocks', instance, 'an instance, as in bindLocks(new OrdersService())');
  }
  if (!(store instanceof InMemoryLockStore)) throw invalidValue('The store of bindLocks', store, 'an InMemoryLockStore');
  let locks = managers.get(store);
  if (!locks) managers.set(store, (locks = new LockManager(store, {}, new Logger('LockService'))));
  bindService(instance, locks);
  return instance;
}
