import { randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import type { Instance } from './doors.js';
import { waitFor } from '../support/wait-for.js';

/** What differs between stores, as far as the contract goes. */
export interface Traits {
  /** A quorum promises no order of arrival, and refuses semaphores. */
  readonly quorum: boolean;
}

/** Three instances of one app on one store. Cases run side by side, so each uses keys of its own. */
export interface Site extends Traits {
  readonly a: Instance;
  readonly b: Instance;
  readonly c: Instance;
  /** One more instance, for a case that closes it or needs other defaults. */
  start(defaults?: { ttl?: number | string; wait?: number | string }): Promise<Instance>;
}

export const usedKeys: string[] = [];

export function freshKey(stem = ''): string {
  const key = stem + randomUUID();
  usedKeys.push(key);
  return key;
}

/** Resolves once this many instances wait for the key. */
export const queued = ({ c }: Site, key: string, instances = 1): Promise<unknown> =>
  waitFor(async () => (await c.locks.inspect(key)).waiting === instances);

export async function expectHeld({ c }: Site, key: string): Promise<void> {
  expect(await c.locks.tryAcquire(key)).toBeNull();
}

/** The wait is far below the default ttl, so a lock that was left to expire fails this. */
export async function expectFree({ c }: Site, key: string): Promise<void> {
  await expect(c.locks.withLock(key, { wait: 3000 }, async () => 'entered')).resolves.toBe('entered');
}
