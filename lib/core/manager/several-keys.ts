import { LockBusyError, LockUnavailableError } from '../api/errors.js';
import type { Clock } from '../runtime/clock.js';
import type { Hold } from '../queue/hold.js';
import type { ResolvedOptions } from '../api/lock-options.js';

/** Takes one key: within the call's deadline if `options.wait` is the call's, and otherwise in one attempt. */
type TakeOne = (key: string, options: ResolvedOptions) => Promise<Hold>;

/** Takes all the keys or none. The holds come back in the order of `keys`. */
export async function takeSeveral(
  clock: Clock,
  keys: readonly string[],
  options: ResolvedOptions,
  take: TakeOne,
): Promise<Hold[]> {
  const unique = [...new Set(keys)];
  const held: Hold[] = [];
  try {
    // Even a fixed lease is renewed while the call waits for other keys, and starts afresh when it has them all.
    const waited = await gather(clock, unique.toSorted(), { ...options, renew: true }, take, held);
    const fixed = options.renew ? [] : held.flatMap((hold) => (hold.parent ? [] : hold.lease));
    for (const lease of fixed) lease.stopRenewing();
    if (waited) await Promise.all(fixed.map((lease) => lease.extend(options.ttl)));
  } catch (error) {
    await rollBack(held, clock.now());
    throw error;
  }
  const byKey = new Map(held.map((hold) => [hold.key, hold]));
  return unique.map((key) => byKey.get(key)!);
}

/**
 * Fills `held`, and says whether that took a wait. Free keys are tried side by side, but the call only ever waits
 * for a key while it holds none that sorts later, so two calls cannot deadlock.
 */
async function gather(
  clock: Clock,
  sorted: readonly string[],
  options: ResolvedOptions,
  take: TakeOne,
  held: Hold[],
): Promise<boolean> {
  const once: ResolvedOptions = { ...options, wait: 0 };
  // Two calls that do not wait could each win a part and both fail, so the first key decides between them.
  if (options.wait === 0) held.push(await take(sorted[0]!, options));
  for (let waited = false; ; waited = true) {
    const tries = await Promise.allSettled(sorted.slice(held.length).map((key) => take(key, once)));
    const beyondGap: Hold[] = [];
    const errors: unknown[] = [];
    for (const result of tries) {
      if (result.status === 'rejected') errors.push(result.reason);
      else (errors.length > 0 ? beyondGap : held).push(result.value);
    }
    // A key that was lost on the way is a gap too.
    const time = clock.now();
    const lostAt = held.findIndex((hold) => !hold.parent && hold.lease.loss(time));
    if (lostAt < 0 && errors.length === 0) return waited;
    await rollBack(lostAt < 0 ? beyondGap : [...held.splice(lostAt), ...beyondGap], time);
    for (const error of errors) if (options.wait === 0 || !worthWaiting(error)) throw error;
    held.push(await take(sorted[held.length]!, options));
  }
}

function worthWaiting(error: unknown): boolean {
  return error instanceof LockBusyError || error instanceof LockUnavailableError;
}

export function rollBack(holds: readonly Hold[], time: number): Promise<unknown> {
  return Promise.all(holds.map((hold) => new Promise((resolve) => hold.close(time, resolve))));
}
