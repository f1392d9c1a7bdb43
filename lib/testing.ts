export type { Clock } from './core/runtime/clock.js';
export { bindLocks } from './nest/locked-binding.js';
export { InMemoryLockStore, type InMemoryLockStoreOptions } from './stores/memory/in-memory-lock.store.js';
export { ManualClock } from './stores/memory/manual-clock.js';
