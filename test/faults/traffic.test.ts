import { expect } from '@jest/globals';
import { behindProxy } from './behind-proxy.js';
import { callsOf, keysOn, queued } from './checks.js';
import { scenario } from './rig.js';

const count = (traffic, pattern) => traffic.requests.match(pattern)?.length ?? 0;
/** The script calls that name a lock whose key begins with `k`, as against heartbeats. */
const lockCalls = ({ requests }) => requests.split(/\r\neval(?:sha)?\r\n/i).filter((call) => call.includes('lock:k')).length;
const FIXED = { ttl: '5m', renew: false };

scenario('an uncontended lock takes two requests, in one Redis key, and publishes nothing', async (rig) => {
  const { server, proxy, far } = await behindProxy(rig);
  const published = await callsOf(/publish/, server);
  const traffic = proxy.record();
  expect(await far.withLock('k', { renew: false }, () => keysOn(server))).toEqual(['lock:k']);
  expect(lockCalls(traffic)).toBe(2);
  expect(await callsOf(/publish/, server)).toBe(published);
});

scenario('re-entry sends no lock command', async (rig) => {
  const { proxy, far } = await behindProxy(rig);
  const traffic = proxy.record();
  await far.withLock('k', FIXED, async (lock) => {
    await Promise.all(
      [1, 2, 3].map(() => far.withLock('k', () => far.withLock('k', { mode: 'read' }, async () => {}))),
    );
    await (await far.acquire('k')).release();
    await lock.run(() => far.withLock(['k'], async () => {}));
  });
  expect(count(traffic, /lock:k/g)).toBe(2);
});

scenario('1,000 free keys are taken and freed in a few requests', async (rig) => {
  const { server, proxy, far } = await behindProxy(rig);
  const traffic = proxy.record();
  const keys = Array.from({ length: 1000 }, (_, index) => `k${index}`);
  expect(await far.withLock(keys, FIXED, () => keysOn(server))).toHaveLength(1000);
  expect(lockCalls(traffic)).toBeLessThan(50);
});

scenario('1,000 waiters in one process cost Redis one entry and one poll', async (rig) => {
  const { server, proxy, far, near } = await behindProxy(rig);
  await near.acquire('k', FIXED);
  const traffic = proxy.record();
  const start = performance.now();
  const waiters = Array.from({ length: 1000 }, () => far.tryAcquire('k', { wait: 2000 }));
  await queued(near, 'k');
  expect(await server.admin.memory('USAGE', 'lock:k')).toBeLessThan(1000);
  expect(new Set(await Promise.all(waiters))).toEqual(new Set([null]));
  expect(count(traffic, /lock:k/g)).toBeLessThan((performance.now() - start) / 50);
});
