import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import type { RedisLockOptions } from 'nestjs-redis-lock';
import type { TestServer } from '../support/server.js';
import { waitFor } from '../support/wait-for.js';
import { acquireStyles } from './cases/acquire-styles.js';
import { cooldown } from './cases/cooldown.js';
import { events } from './cases/events.js';
import { exclusion } from './cases/exclusion.js';
import { handOver } from './cases/hand-over.js';
import { handle } from './cases/handle.js';
import { holdTimes } from './cases/hold-times.js';
import { holders } from './cases/holders.js';
import { keyNames } from './cases/key-names.js';
import { leadership } from './cases/leadership.js';
import { lease } from './cases/lease.js';
import { operations } from './cases/operations.js';
import { readWrite } from './cases/read-write.js';
import { reentrancy } from './cases/reentrancy.js';
import { scopes } from './cases/scopes.js';
import { semaphore } from './cases/semaphore.js';
import { separateCallers } from './cases/separate-callers.js';
import { severalKeys } from './cases/several-keys.js';
import { waiting } from './cases/waiting.js';
import type { Instance } from './doors.js';
import { startInstance } from './instance.js';
import { type Site, type Traits, usedKeys } from './site.js';

const SUBJECTS = {
  exclusion,
  waiting,
  'the lease': lease,
  'the handle': handle,
  reentrancy,
  'reentrancy in a scope': scopes,
  'acquire in a scope': acquireStyles,
  'reentrancy between separate callers': separateCallers,
  'several keys': severalKeys,
  'read-write': readWrite,
  semaphore,
  'minHold and maxHold': holdTimes,
  cooldown,
  'hand-over': handOver,
  'who holds it': holders,
  leadership,
  operations,
  events,
  'key names': keyNames,
};

interface Store {
  readonly options: RedisLockOptions;
  readonly servers: TestServer[];
  stop(): Promise<void>;
}

/** Declares what every store must do, on the store that `startStore` gives. */
export function contract(startStore: () => Promise<Store>, traits: Traits = { quorum: false }): void {
  let store: Store;
  const instances: Instance[] = [];
  const start: Site['start'] = async (defaults) => {
    const instance = await startInstance({ ...store.options, ...defaults } as RedisLockOptions);
    instances.push(instance);
    return instance;
  };
  const site = { ...traits, start } as Site;

  beforeAll(async () => {
    store = await startStore();
    const [a, b, c] = await Promise.all([start(), start(), start()]);
    Object.assign(site, { a, b, c });
  });

  afterAll(async () => {
    await Promise.all(instances.map((instance) => instance.close()));
    await store.stop();
  });

  for (const [subject, cases] of Object.entries(SUBJECTS)) describe(subject, () => cases(site));

  describe('afterwards', () => {
    test('no key is held or waited for, and Redis has only the roster', async () => {
      const used = await Promise.all(usedKeys.map((key) => waitFor(() => isIdle(site.a, key), 3000).catch(() => key)));
      expect(used.filter((outcome) => outcome !== true)).toEqual([]);
      const running = store.servers.filter(({ state }) => state === 'up');
      const stored = async (): Promise<string[]> =>
        (await Promise.all(running.map(({ admin }) => admin.keys('*')))).flat().filter((key) => !isRoster(key));
      await waitFor(async () => (await stored()).length === 0, 3000).catch(() => {});
      expect(await stored()).toEqual([]);
    });
  });
}

const isRoster = (key: string): boolean => key.includes('__roster__') && !key.includes(':probe:');

async function isIdle({ locks }: Instance, key: string): Promise<boolean> {
  const info = await locks.inspect(key);
  return info.holders.length + info.waiting === 0;
}
