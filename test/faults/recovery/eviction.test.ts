import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { LockUsageError } from 'nestjs-redis-lock';
import { machineTime } from '../../support/clock.js';
import { waitFor } from '../../support/wait-for.js';
import { emptied, keysOn } from '../checks.js';
import { expectUnder, scenario } from '../rig.js';
import { Duel, startHolder } from './duel.js';
import { TAG, urlSite } from './site.js';

/** A server behind a front whose INFO shows only these fields. */
async function showing(rig, fields) {
  const server = await rig.server();
  const front = await rig.proxy(server);
  front.info = `${fields}\r\n`;
  return { server, front };
}

for (const policy of ['allkeys-lru', 'eviction']) {
  scenario(`the policy ${policy} is refused at boot where the memory limit is not shown`, async (rig) => {
    const boot = rig.app({ redis: (await showing(rig, `maxmemory_policy:${policy}`)).front.url });
    await expect(boot).rejects.toBeInstanceOf(LockUsageError);
    await expect(boot).rejects.toThrow(`maxmemory-policy ${policy},`);
  });
}

scenario('where the policy is hidden, boot says so, keys have no TTL, and an eviction makes holders write again', async (rig) => {
  const { server, front } = await showing(rig, 'evicted_keys:7');
  const worker = await rig.worker({ redis: front.url });
  const hold = await worker.call('acquire', 'k', { ttl: '5m' });
  expect((await worker.call('logs')).filter((line) => line.includes('does not show its eviction policy'))).toHaveLength(1);
  expect(await server.admin.pttl('lock:k')).toBe(-1);
  await server.admin.del('lock:k');
  front.info = 'evicted_keys:8\r\n';
  expect(await waitFor(() => server.admin.get('lock:k'), 5000)).toContain(`\nh w ${hold.token} `);
  expect(await worker.call('abortedAt', hold)).toBeNull();
});

scenario('a cache that evicts all the time stalls no grant and takes no lock, with its policy shown or not', async (rig) => {
  const holder = startHolder(rig);
  const site = await urlSite(rig, { args: ['--maxmemory', '6mb', '--maxmemory-policy', 'volatile-lru'] });
  const { primary } = site;
  const fronted = await site.proxied('fronted');
  fronted.proxies[0].info = 'evicted_keys:0';
  const duels = await Promise.all([
    new Duel(rig, 'shown', holder).boot(site.options()),
    new Duel(rig, 'hidden', holder).boot(fronted.options),
  ]);
  await Promise.all(duels.map((duel) => duel.begin()));
  const since = machineTime();
  let evicted = 0;
  for (let round = 0; machineTime() < since + 3000 || evicted < 50; round++) {
    await primary.admin.setrange(`cached:${round}`, 100_000, 'x');
    await primary.admin.expire(`cached:${round}`, 600);
    evicted = Number((await primary.info('stats')).evicted_keys);
    fronted.proxies[0].info = `evicted_keys:${evicted}`;
    await sleep(10);
  }
  await Promise.all(duels.map((duel) => duel.expectKept()));
  expectUnder(1000, Object.fromEntries(duels.map(({ name, rival }) => [name, rival.outage(since)])));
});

const hasSeenPolicy = async (worker) => (await worker.call('logs')).some((line) => line.includes('Grants pause: Redis has maxmemory-policy'));

for (const [when, awaited] of Object.entries({ 'at once': () => true, 'after the holder has seen it': hasSeenPolicy })) {
  scenario(`a lock that a new allkeys policy evicts is put back before grants resume, if that is undone ${when}`, async (rig) => {
    const server = await rig.server();
    const [worker, { locks }] = await Promise.all([rig.worker({ redis: server.url }), rig.app({ redis: server.url })]);
    const hold = await worker.call('acquire', 'k', { ttl: '5m' });
    await server.admin.config('SET', 'maxmemory-policy', 'allkeys-random', 'maxmemory', 1);
    await waitFor(async () => Number((await server.info('stats')).evicted_keys) >= 5);
    await waitFor(() => awaited(worker));
    await server.admin.config('SET', 'maxmemory-policy', 'noeviction', 'maxmemory', 0);
    await locks.acquire('free');
    expect([await locks.tryAcquire('k'), await worker.call('abortedAt', hold)]).toEqual([null, null]);
  });
}

scenario('with memory full, an app boots and locks, and a roll call puts the locks back', async (rig) => {
  const holder = startHolder(rig);
  const site = await urlSite(rig);
  const duel = await (await new Duel(rig, 'full', holder).boot(site.options())).begin();
  await site.primary.admin.config('SET', 'maxmemory', 1);
  await site.primary.admin.flushall();
  const { locks } = await rig.app({ ...site.options(), prefix: duel.prefix });
  await locks.withLock('free', () => locks.checkHealth());
  await waitFor(async () => (await keysOn(site.primary)).includes(`${duel.prefix}${TAG}long`));
  await site.primary.admin.config('SET', 'maxmemory', 0);
  await duel.expectKept();
});

scenario('under a volatile policy, nothing stays but the roster of the living', async (rig) => {
  const server = await rig.server('--maxmemory', '64mb', '--maxmemory-policy', 'volatile-lru');
  const options = { redis: server.url };
  const [crashing, closing, { locks }] = await Promise.all([
    rig.worker({ ...options, heartbeatTimeout: 1000 }),
    rig.app(options),
    rig.app(options),
  ]);
  await crashing.call('acquire', 'crashed', { ttl: 1000 });
  await crashing.kill();
  await closing.locks.withLock('closed', { minHold: 300 }, () => {});
  await closing.close();
  await locks.withLock('released', { minHold: 300 }, () => {});
  await emptied(server);
  const roster = async () => (await server.admin.keys('*')).map((key) => key.replace(/:[\w-]{12}:(\d+):.*/, ':$1')).sort();
  await waitFor(async () => (await roster()).length <= 3);
  expect(await roster()).toEqual(['', `:${process.pid}`, ':list'].map((part) => `lock:__roster__{0}${part}`));
});

scenario('a sweep goes on from the cursor that the last instance left', async (rig) => {
  const server = await rig.server('--maxmemory', '64mb', '--maxmemory-policy', 'volatile-lru');
  await server.admin.eval("for n = 1, 20000 do redis.call('SET', 'data:' .. n, '') end", 0);
  const first = await rig.app({ redis: server.url });
  await waitFor(() => server.admin.exists('lock:__roster__{0}:sweep'));
  await first.close();
  const cursor = await server.admin.get('lock:__roster__{0}:sweep');
  const proxy = await rig.proxy(server);
  const traffic = proxy.record();
  await rig.app({ redis: proxy.url });
  expect((await waitFor(() => /\nscan\r\n\$\d+\r\n(\d+)/.exec(traffic.requests)))[1]).toBe(cursor);
});
