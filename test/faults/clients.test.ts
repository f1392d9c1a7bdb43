import { expect } from '@jest/globals';
import { Cluster, Redis } from 'ioredis';
import { LockUnavailableError } from 'nestjs-redis-lock';
import { startCluster } from '../support/cluster.js';
import { describeNative } from '../support/describe-native.js';
import { expectExclusive, expectPush } from './checks.js';
import { scenario } from './rig.js';

function lent(rig, client) {
  rig.defer(() => client.disconnect());
  return client;
}

const snapshot = (client) => ({
  options: JSON.stringify(client.options),
  properties: Object.keys(client),
  listeners: client.eventNames().map((name) => [name, client.listenerCount(name)]),
  status: client.status,
});

async function expectUntouched(rig, client, servers) {
  await client.get('data');
  const before = snapshot(client);
  const apps = await Promise.all([rig.app({ redis: client }), rig.app({ redis: client })]);
  await expectPush(apps[0].locks, apps[1].locks, 'k', servers);
  const stored = () => Promise.all(servers.map(({ admin }) => admin.keys('*k')));
  expect((await apps[0].locks.withLock('k', stored)).flat()).toEqual(['shop:lock:k']);
  await Promise.all(apps.map((app) => app.close()));
  expect(snapshot(client)).toEqual(before);
  expect(await client.set('data', 1)).toBe('OK');
}

scenario('a Redis client lends its settings, and is neither changed nor closed', async (rig) => {
  const server = await rig.server('--requirepass', 'secret');
  await expectUntouched(rig, lent(rig, new Redis(server.url, { password: 'secret', keyPrefix: 'shop:' })), [server]);
});

describeNative('on a Cluster', () => {
  scenario('a Cluster client lends its settings, and is neither changed nor closed', async (rig) => {
    const { servers } = await rig.own(startCluster({ args: ['--requirepass', 'secret'], nodeTimeout: 5000 }));
    const nodes = servers.map(({ host, port }) => ({ host, port }));
    const client = new Cluster(nodes, { keyPrefix: 'shop:', redisOptions: { password: 'secret' } });
    await expectUntouched(rig, lent(rig, client), servers);
  });
});

scenario('another keyPrefix, database or prefix gives other locks, each woken by push', async (rig) => {
  const server = await rig.server();
  const { host, port } = server;
  const spaces = [{}, { keyPrefix: 'shop:' }, { db: 2 }].map((more) => ({ redis: { host, port, ...more } }));
  const pairs = await Promise.all([...spaces, { ...spaces[0], prefix: 'mutex:' }].map((options) => rig.pair(options)));
  for (const [a, b] of pairs) {
    await expectPush(a, b, 'k', [server]);
    await a.acquire('k', { wait: 0 });
    expect(await b.tryAcquire('k')).toBeNull();
  }
});

for (const settings of [
  { maxRetriesPerRequest: null },
  { lazyConnect: true, enableOfflineQueue: false, enableReadyCheck: false },
  { stringNumbers: true, enableAutoPipelining: true, protocol: 2 },
  { retryStrategy: null, autoResubscribe: false, replyMapping: 'resp3' },
]) {
  scenario(`a client with ${JSON.stringify(settings)} locks, never hangs, and recovers`, async (rig) => {
    const server = await rig.server();
    const proxy = await rig.proxy(server);
    const client = lent(rig, new Redis(proxy.url, settings)).on('error', () => {});
    const [a, b] = await rig.pair({ redis: client });
    const lock = await a.acquire('k');
    expect(await b.inspect('k')).toMatchObject({ holders: [{ token: lock.token, pid: process.pid }], waiting: 0 });
    await expectExclusive(lock, b, 'k', 200);
    proxy.refuse();
    await expect(a.tryAcquire('k')).rejects.toBeInstanceOf(LockUnavailableError);
    proxy.heal();
    await expectPush(a, b, 'k', [server]);
  });
}

scenario('a database number that the server lacks fails the boot, rather than locking in database 0', async (rig) => {
  const server = await rig.server();
  await expect(rig.app({ redis: `${server.url}/99` })).rejects.toMatchObject({ code: 'LOCK_USAGE' });
});
