export { InMemoryLockStore } from './stores/memory/in-memory-lock.store.js';
