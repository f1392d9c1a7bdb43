import { now } from './clock.js';
import { LockBusyError } from './errors.js';
import type { Hold } from './hold.js';
import type { Terms } from './lock-options.js';

export type TakeOne = (key: string, terms: Terms) => Promise<Hold>;

/**
 * Takes all the keys or none. Free keys are tried side by side, but the call only ever waits for a key while it
 * holds none that sorts later, so two calls cannot deadlock. The holds come back in the order of `keys`.
 */
export async function takeSeveral(keys: readonly string[], terms: Terms, take: TakeOne): Promise<Hold[]> {
  const unique = [...new Set(keys)];
  const sorted = unique.toSorted();
  const once: Terms = { ...terms, wait: 0 };
  const held: Hold[] = [];
  try {
    // Two calls that do not wait could each win a part and both fail, so the first key decides between them.
    let contended = terms.wait === 0;
    while (held.length < sorted.length) {
      if (contended) held.push(await take(sorted[held.length]!, terms));
      contended = true;
      const tries = await Promise.allSettled(sorted.slice(held.length).map((key) => take(key, once)));
      const beyondGap: Hold[] = [];
      const errors: unknown[] = [];
      for (const result of tries) {
        if (result.status === 'rejected') errors.push(result.reason);
        else (errors.length > 0 ? beyondGap : held).push(result.value);
      }
      await rollBack(beyondGap);
      for (const error of errors) if (terms.wait === 0 || !(error instanceof LockBusyError)) throw error;
    }
  } catch (error) {
    await rollBack(held);
    throw error;
  }
  const byKey = new Map(held.map((hold) => [hold.key, hold]));
  return unique.map((key) => byKey.get(key)!);
}

function rollBack(holds: readonly Hold[]): Promise<unknown> {
  return Promise.all(holds.map((hold) => new Promise((resolve) => hold.close(now(), resolve))));
}
