import { inspect } from 'node:util';
import { expect } from '@jest/globals';
import { Cluster, Redis } from 'ioredis';
import { LockUsageError } from 'nestjs-redis-lock';
import { startCluster } from '../support/cluster.js';
import { describeNative } from '../support/describe-native.js';
import { startSentinel } from '../support/sentinel.js';
import { startPrimary, startQuorum } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';
import { deniedBy, expectPush } from './checks.js';
import { LEAST_ACL, LEAST_SENTINEL_ACL } from './least-acl.js';
import { scenario } from './rig.js';
import { enableTls } from './tls.js';

const args = ['--requirepass', 'admin-secret', '--masterauth', 'admin-secret'];
const PASSWORD = 'p@ss/w0rd-hunter2';
const WRONG = 'wrong-hunter2';

const address = (url) => ({ host: new URL(url).hostname, port: Number(new URL(url).port) });

/** How to start each topology, and how to add ioredis settings to its options. */
const TOPOLOGIES = {
  'one primary': [
    () => startPrimary({ args, replicas: 1 }),
    ({ redis }, more) => ({ redis: { ...address(redis), ...more } }),
  ],
  Sentinel: [
    () => startSentinel({ args, downAfter: 30_000 }),
    ({ redis }, more) => ({
      redis: { ...redis, ...more, enableTLSForSentinelMode: true, sentinelUsername: 'app', sentinelPassword: PASSWORD },
    }),
  ],
  Cluster: [
    () => startCluster({ args, nodeTimeout: 5000 }),
    ({ cluster }, more) => ({ cluster: { ...cluster, redisOptions: { ...more, db: 0 } } }),
  ],
  'a quorum': [
    () => startQuorum({ args }),
    ({ quorum }, more) => ({ quorum: quorum.map((url) => ({ ...address(url), ...more })) }),
  ],
};

const expectNoPassword = (...things) =>
  expect(inspect(things, { depth: null, showHidden: true })).not.toContain('hunter2');

describeNative('credentials', () => {
  for (const [name, [start, withSettings]] of Object.entries(TOPOLOGIES)) {
    scenario(`on ${name}, every connection uses TLS, the database and a user with the least ACL`, async (rig) => {
      const topology = await rig.own(start());
      const { servers, sentinels = [] } = topology;
      for (const { admin } of servers) await admin.acl('SETUSER', 'app', 'on', `>${PASSWORD}`, ...LEAST_ACL);
      for (const { admin } of sentinels) await admin.acl('SETUSER', 'app', 'on', `>${PASSWORD}`, ...LEAST_SENTINEL_ACL);
      const { ca, ports } = await enableTls(rig, servers);
      const routed = topology.optionsVia((server) => ports.get(server));
      const options = withSettings(routed, { username: 'app', password: PASSWORD, db: 3, tls: { ca } });
      const [a, b] = await rig.pair(options);

      await expectPush(a, b, 'k', servers);
      const lock = await a.acquire(['x', 'y'], { ttl: 1500, mode: 'read', minHold: 100 });
      await lock.extend(1500);
      await b.forceRelease('x');
      await a.acquire('held');
      const keyspaces = await Promise.all(servers.map((server) => server.info('keyspace')));
      expect(new Set(keyspaces.flatMap(Object.keys))).toEqual(new Set([name === 'Cluster' ? 'db0' : 'db3']));
      for (const server of servers) {
        const clients = (await server.admin.client('LIST')).split('\n').filter((line) => line.includes('user=app'));
        expect(clients.filter((line) => !line.includes(`laddr=${server.host}:${ports.get(server)} `))).toEqual([]);
      }
      for (const { admin } of sentinels) expect(await admin.client('LIST')).toContain('user=app');
      expect(await deniedBy(...servers, ...sentinels)).toEqual([]);

      const logs = [];
      const wrong = withSettings(routed, { username: 'app', password: WRONG, tls: { ca } });
      const error = await rig.app(wrong, logs).catch((error) => error);
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.message).toMatch(/password/i);
      expectNoPassword(error, logs);

      if (name !== 'Cluster') return;
      const { nodes, ...settings } = options.cluster;
      const client = new Cluster(
        nodes.map((node) => address(`redis://${node}`)),
        { ...settings, lazyConnect: true },
      );
      await expectPush(a, (await rig.app({ redis: client })).locks, 'k', servers);
    });
  }

  scenario('a URL carries the user, an escaped password and the database', async (rig) => {
    const server = await rig.server(...args);
    await server.admin.acl('SETUSER', 'app', 'on', `>${PASSWORD}`, ...LEAST_ACL);
    const [a, b] = await rig.pair({ redis: `redis://app:${encodeURIComponent(PASSWORD)}@${server.address}/5` });
    await expectPush(a, b, 'k', [server]);
    expect(await a.withLock('k', () => server.info('keyspace'))).toEqual({ db5: expect.any(String) });
  });

  scenario('a rediss URL speaks TLS, and does not trust an unknown certificate', async (rig) => {
    const server = await rig.server();
    const { ca, ports } = await enableTls(rig, [server]);
    const url = `rediss://${server.host}:${ports.get(server)}`;
    const [wary, trusting] = await rig.pair(
      { redis: url },
      { redis: new Redis(url, { tls: { ca }, lazyConnect: true }) },
    );
    expect(inspect(await wary.tryAcquire('k').catch((error) => error))).toMatch(/self.signed/);
    expect(await trusting.tryAcquire('k')).not.toBeNull();
  });

  scenario('a wrong or missing password fails the boot by name, and leaves no connection', async (rig) => {
    const server = await rig.server(...args);
    for (const redis of [`redis://:${WRONG}@${server.address}`, server.url]) {
      const logs = [];
      const error = await rig.app({ redis }, logs).catch((error) => error);
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.message).toMatch(/password/i);
      expectNoPassword(error, logs);
    }
    await waitFor(async () => (await server.info('clients')).connected_clients === '1');
  });

  scenario('when the password changes under a running app, no error, event or output shows it', async (rig) => {
    const server = await rig.server('--requirepass', PASSWORD);
    const redis = `redis://:${encodeURIComponent(PASSWORD)}@${server.address}`;
    const [{ locks, logs }, worker] = await Promise.all([rig.app({ redis }), rig.worker({ redis })]);
    const events = [];
    locks.events$.subscribe((event) => events.push(event));
    const lock = await locks.acquire('k', { ttl: 1500 });
    await server.admin.config('SET', 'requirepass', 'rotated');
    await server.admin.client('KILL', 'TYPE', 'normal');
    await server.admin.client('KILL', 'TYPE', 'pubsub');
    await waitFor(() => lock.signal.aborted);
    const error = await locks.tryAcquire('k').catch((error) => error);
    expect(error.code).toMatch(/LOCK_UNAVAILABLE|LOCK_USAGE/);
    expectNoPassword(error, lock.signal.reason, events, logs, worker.output, await worker.call('logs'));

    await server.admin.config('SET', 'requirepass', PASSWORD);
    await waitFor(() => locks.tryAcquire('k'));
  });
});
