import { expect } from '@jest/globals';
import { waitFor } from '../support/wait-for.js';

// The library keeps the Date.now that it finds when it loads.
const realNow = Date.now;
let step = 0;
Date.now = () => realNow() + step;
const { scenario } = await import('./rig.js');
const { keysOn } = await import('./checks.js');
await import('nestjs-redis-lock');
Date.now = realNow;

scenario("a forward step of the app's clock ends its leases, and leaves tokens on the server's clock", async (rig) => {
  const server = await rig.server();
  const { locks } = await rig.app({ redis: server.url });
  const lock = await locks.acquire('held');
  const probes = async () => Number(/calls=(\d+)/.exec((await server.info('commandstats')).cmdstat_time)[1]);
  const before = await probes();

  step = 3_600_000;
  expect(() => lock.assertHeld()).toThrow(/lease ran out/);
  await waitFor(async () => (await probes()) > before + 2);

  const token = await locks.withLock('k', ({ token }) => token);
  expect(token / 1000).toBeLessThan(realNow() + 1000);
  expect(await keysOn(server)).toEqual([]);
});
