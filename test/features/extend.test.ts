import { expect } from '@jest/globals';
import { scenario } from '../faults/rig.js';
import { waitFor } from '../support/wait-for.js';

scenario('extend() raises the default heartbeatTimeout at once, as a lock with that ttl does', async (rig) => {
  const { url, admin } = await rig.server();
  const { locks } = await rig.app({ redis: url });
  const timeouts = async (): Promise<number[]> => {
    const roster = (await admin.mget(await admin.keys('lock:*__roster__*'))).join();
    return [...new Set(Array.from(roster.matchAll(/"timeout":(\d+)/g), ([, ms]) => Number(ms)))];
  };
  const lock = await locks.acquire('import', { renew: false });
  expect(await timeouts()).toEqual([10_000]);

  await lock.extend('45s');

  await waitFor(async () => (await timeouts()).includes(45_000), 5000);
});
