import { expect } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import type { Rig } from '../faults/rig.js';
import type { ModuleOptions } from '../support/app.js';

export interface Loss {
  /** Sets aside the data that Redis will go back to. Both locks are in transit in it. */
  copy?(): Promise<unknown>;
  /** Strikes the server that has the keys `{k}...`. */
  strike(): Promise<unknown>;
}

/** Of two locks in transit, one is resumed before the loss. After it neither receipt works, and neither harms a holder. */
export async function expectReceiptsLost(rig: Rig, options: ModuleOptions, { copy, strike }: Loss): Promise<void> {
  const [giver, taker] = await rig.pair({ ...options, wait: '30s' });
  const keys = ['{k}used', '{k}unused'];
  const receipts = await Promise.all(keys.map(async (key) => (await giver.acquire(key)).handOver('10m')));
  await copy?.();
  const resumed = await taker.resume(receipts[0]!);
  await resumed.release();
  await strike();
  const { locks: newcomer } = await rig.app({ ...options, wait: '30s' });
  const expectRefused = async (): Promise<void> => {
    for (const locks of [newcomer, taker]) {
      for (const receipt of receipts) await expect(locks.resume(receipt)).rejects.toBeInstanceOf(LockLostError);
    }
  };
  await expectRefused();

  // Data that has survived keeps its keys taken to the end of the transit.
  for (const key of keys) await newcomer.forceRelease(key);
  const next = await giver.acquire(keys);
  expect(next.token).toBeGreaterThan(resumed.token);
  await expectRefused();
  await next.extend('10s');
  await next.release();
}
