import { LockUsageError } from '../core/errors.js';
import type { LockStore } from '../core/lock-store.js';

export interface StoreOptions {
  readonly redis?: unknown;
  readonly cluster?: unknown;
  readonly quorum?: unknown;
  readonly store?: LockStore;
  readonly prefix?: string;
}

export function createStore({ store }: StoreOptions): LockStore {
  if (!store) throw new LockUsageError('Only `store` is supported');
  return store;
}
