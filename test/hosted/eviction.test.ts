import { expect } from '@jest/globals';
import { scenario } from '../faults/rig.js';
import { waitFor } from '../support/wait-for.js';
import { startFront } from './front.js';
import { direct, hiding, withInfo } from './services.js';

const cache = (rig) => rig.server('--maxmemory', '4mb', '--maxmemory-policy', 'allkeys-lru');

let filled = 0;

/** Writes other data until Redis has evicted the key. */
function evict({ admin }, key) {
  return waitFor(async () => {
    const batch = admin.pipeline();
    for (let count = 0; count < 20; count++) batch.set(`cached:${filled++}`, 'x'.repeat(20_000)).exists(key);
    return (await batch.exec()).some(([, reply]) => reply === 0);
  }, 40_000);
}

for (const [name, disguise] of [
  ['allkeys-lru', (next) => hiding('maxmemory', next)],
  ['eviction', (next) => withInfo((info) => info.replace('allkeys-lru', 'eviction'), next)],
]) {
  scenario(`a service's policy ${name} is refused at boot, unless allowEviction is set`, async (rig) => {
    const { url } = await rig.own(startFront(disguise(direct(await cache(rig)))));
    await expect(rig.app({ redis: url })).rejects.toThrow(new RegExp(`policy ${name}.*noeviction.*allowEviction`));
    const { locks } = await rig.app({ redis: url, allowEviction: true });
    expect(await locks.tryAcquire('k')).not.toBeNull();
  });
}

scenario('with allowEviction, boot says once that locks are not exclusive, and an evicted lock is put back', async (rig) => {
  const server = await rig.server('--maxmemory', '4mb', '--maxmemory-policy', 'allkeys-random');
  const { locks, logs } = await rig.app({ redis: server.url, allowEviction: 'true' });
  const lock = await locks.acquire('k', { ttl: '5m' });
  await evict(server, 'lock:k');
  await server.admin.config('SET', 'maxmemory', '64mb');
  await waitFor(() => server.admin.exists('lock:k'));
  lock.assertHeld();
  expect(await locks.withLock('other', () => 'entered')).toBe('entered');
  expect(logs.filter((line) => line.includes('(allkeys-random), so locks are not exclusive'))).toHaveLength(1);
});

scenario('where the policy is hidden, boot says so, keys have no TTL, and an evicted lock is put back', async (rig) => {
  const server = await cache(rig);
  const { url } = await rig.own(startFront(hiding('maxmemory\\w*', direct(server))));
  const [{ locks, logs }, rival] = await Promise.all([rig.app({ redis: url }), rig.app({ redis: url })]);
  expect(logs.join()).toContain('does not show its eviction policy');
  const lock = await locks.acquire('k', { ttl: '5m' });
  expect(await server.admin.pttl('lock:k')).toBe(-1);
  await evict(server, 'lock:k');
  await server.admin.config('SET', 'maxmemory', '64mb');
  await waitFor(() => server.admin.exists('lock:k'));
  await rival.locks.acquire('other');
  expect(await rival.locks.tryAcquire('k')).toBeNull();
  lock.assertHeld();
});

scenario('a cache that evicts all the time goes on granting', async (rig) => {
  const server = await cache(rig);
  const [a, b] = await rig.pair({ redis: server.url, allowEviction: true });
  for (let round = 0; round < 100; round++) {
    await Promise.all(Array.from({ length: 10 }, () => server.admin.set(`cached:${filled++}`, 'x'.repeat(20_000))));
    await (await (round % 2 ? a : b).acquire(`k${round}`, { wait: 3000 })).release();
  }
  expect(Number((await server.info('stats')).evicted_keys)).toBeGreaterThan(500);
});
