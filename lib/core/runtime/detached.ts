import { AsyncLocalStorage } from 'node:async_hooks';

/**
 * Runs a function outside any request or hold. Timers and sockets keep the async context that created them,
 * so those that outlive a call are created through this.
 */
export const detached: <T>(fn: () => T) => T = AsyncLocalStorage.snapshot();
