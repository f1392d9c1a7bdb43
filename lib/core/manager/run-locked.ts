import type { AwaitWatch } from '../reentrancy/await-watch.js';
import { continueInside } from '../reentrancy/scope.js';
import { withCallerStack } from './caller.js';
import type { Handle } from './handle.js';

/** Acquire, run, release: the whole of `withLock`. The work's own error wins over a loss. */
export async function runLocked<T>(
  acquiring: Promise<Handle> | Handle,
  work: (lock: Handle) => T | PromiseLike<T>,
  watch?: AwaitWatch,
): Promise<T> {
  let lock: Handle;
  try {
    lock = await acquiring;
  } catch (error) {
    throw withCallerStack(error);
  }

  let result: T;
  try {
    for (let doubt; (doubt = lock.checkEntry()); ) await doubt;
    const returned = continueInside(lock, work, watch);
    result = returned === undefined ? (returned as T) : await returned;
  } catch (error) {
    await lock.end();
    throw error;
  }

  if (lock.outlivesWork()) return result;
  const ending = lock.end(true);
  const loss = ending instanceof Promise ? await ending : ending;
  if (loss) throw lock.lossWith(loss, result);
  return result;
}

/** The handle for the caller of `acquire`, once it can be trusted. */
export function whenTrusted(lock: Handle): Handle | Promise<Handle> {
  try {
    return lock.checkEntry()?.then(() => whenTrusted(lock)) ?? lock;
  } catch (loss) {
    void lock.end();
    throw loss;
  }
}
