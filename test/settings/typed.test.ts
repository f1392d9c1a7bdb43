import { inspect } from 'node:util';
import { expect, jest } from '@jest/globals';
import { Cluster } from 'ioredis';
import { LockUsageError } from 'nestjs-redis-lock';
import { createClient, createCluster } from 'redis';
import { scenario } from '../faults/rig.js';
import { enableTls } from '../faults/tls.js';
import { startCluster } from '../support/cluster.js';
import { describeNative } from '../support/describe-native.js';
import { startSentinel } from '../support/sentinel.js';
import { startQuorum } from '../support/topology.js';

const KEYS = Array.from({ length: 12 }, (_, index) => `key-${index}`);

/** An app with each of the `typed` options finds the keys that one with the `clean` options holds. */
async function expectSame(rig, clean, typed) {
  const [holder, ...rivals] = await Promise.all([clean, ...typed].map((options) => rig.app(options)));
  const lock = await holder.locks.acquire(KEYS);
  for (const { locks } of rivals) expect(await Promise.all(KEYS.map((key) => locks.tryAcquire(key)))).toEqual(KEYS.map(() => null));
  await lock.release();
  await Promise.all([holder, ...rivals].map((app) => app.close()));
}

scenario('one server, as people type it', async (rig) => {
  const { url, address, host, port } = await rig.server();
  const blanks = { db: '', username: '', password: '', keyPrefix: '', tls: '', path: '', sentinels: '', name: '', family: '' };
  await expectSame(rig, { redis: url }, [
    ...[address, `REDIS://${address}`, `valkey://${address}/0`, ` ${url}/\n`].map((redis) => ({ redis })),
    { redis: { host: ` ${host} `, port: `${port}`, ...blanks } },
    { redis: { host, port, db: '0', family: '4' } },
    { redis: url, cluster: '', quorum: '', ttl: '', wait: '', shutdownTimeout: '', heartbeatTimeout: '', allowEviction: '' },
  ]);
});

scenario('a password for a server that has none is accepted, and prints nothing', async (rig) => {
  const warn = jest.spyOn(console, 'warn');
  const { url, address } = await rig.server();
  await expectSame(rig, { redis: url }, [{ redis: `redis://:needless@${address}` }]);
  expect(warn).not.toHaveBeenCalled();
});

scenario('every connection has the connectionName', async (rig) => {
  const { host, port, admin } = await rig.server('--requirepass', 'secret');
  await rig.app({ redis: { host, port, password: 'secret', connectionName: 'locks' } });
  expect((await admin.client('LIST')).match(/ name=locks /g).length).toBeGreaterThanOrEqual(2);
});

scenario('a quorum with commas, also in a password', async (rig) => {
  const { servers } = await rig.own(startQuorum({ args: ['--requirepass', 'a,b'] }));
  const clean = { quorum: servers.map(({ host, port }) => ({ host, port, password: 'a,b' })) };
  await expectSame(rig, clean, [{ quorum: servers.map(({ address }) => `redis://:a,b@${address}`).join(', ') }]);
});

for (const [name, options, message] of [
  ['a node-redis client', ({ url }) => ({ redis: createClient({ url, password: 'hunter2' }) }), /^redis is a client of the "redis" package.*redis:\/\//],
  ['a node-redis Cluster', ({ url }) => ({ cluster: createCluster({ rootNodes: [{ url }] }) }), /^cluster is a client of the "redis" package/],
  ['a node-redis client in a quorum', ({ url }) => ({ quorum: [url, url, createClient({ url })] }), /^quorum\[2] is a client of the "redis"/],
  ['a URL made from an unset variable', ({ port }) => ({ redis: `redis://:hunter2@${undefined}:${port}` }), /must be a URL/],
  ['several servers as redis', ({ address }) => ({ redis: `${address},${address}` }), /must be a URL/],
  ['a blank member of a quorum', ({ url }) => ({ quorum: [url, url, url, ''] }), /quorum\[3]/],
  ["TLS in a Sentinel's URL", ({ address }) => ({ redis: { name: 'main', sentinels: `rediss://:hunter2@${address}` } }), /sentinelTLS/],
  ['SRV records', ({ address }) => ({ cluster: { nodes: address, useSRVRecords: true } }), /useSRVRecords/],
  ['an allowEviction that is neither true nor false', ({ url }) => ({ redis: url, allowEviction: 'maybe' }), /allowEviction.*maybe/],
]) {
  scenario(`${name} fails the boot by name`, async (rig) => {
    const error = await rig.app(options(await rig.server())).catch((error) => error);
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toMatch(message);
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter2');
  });
}

/** These reach the TLS port, and stop at its certificate. In plain text they would only be cut off. */
async function expectTls(rig, options) {
  const { locks, close } = await rig.app(options);
  await expect(locks.tryAcquire('k')).rejects.toThrow(/self.signed/);
  await close();
}

describeNative('with TLS, Sentinels or a Cluster', () => {
  scenario('each secure scheme speaks TLS', async (rig) => {
    const server = await rig.server();
    const address = `${server.host}:${(await enableTls(rig, [server])).ports.get(server)}`;
    await Promise.all([`REDISS://${address}`, `valkeys://${address}`, `rediss://${address}?tls=`].map((redis) => expectTls(rig, { redis })));
  });

  scenario('Sentinels with commas, or as strings', async (rig) => {
    const { options, name, sentinels } = await rig.own(startSentinel({ downAfter: 30_000 }));
    const addresses = sentinels.map(({ address }) => address);
    await expectSame(rig, options, [{ redis: { name, sentinels: addresses.join(), sentinelPassword: '', host: '' } }, { redis: { name, sentinels: addresses } }]);
  });

  scenario("a Cluster's nodes with commas, with passwords of their own, and through dnsLookup", async (rig) => {
    const { servers, options } = await rig.own(startCluster({ nodeTimeout: 5000 }));
    const addresses = servers.map(({ address }) => address);
    const dnsLookup = (name, found) => found(null, name === 'node.invalid' ? servers[0].host : name);
    await expectSame(rig, options, [
      { cluster: { nodes: `${addresses.join(' , ')},` } },
      { cluster: { nodes: [addresses.map((address) => `VALKEY://${address}`).join()], redisOptions: { db: '', password: '' } } },
      { cluster: new Cluster(addresses, { lazyConnect: true }) },
    ]);

    for (const { admin, port } of servers) await admin.config('SET', 'requirepass', `secret-${port}`);
    const own = servers.map(({ host, port }) => ({ host, port, password: `secret-${port}` }));
    await expectSame(rig, { cluster: { nodes: own } }, [
      { cluster: { nodes: own.map(({ host, port, password }) => `redis://:${password}@${host}:${port}`), redisOptions: { password: 'wrong' } } },
      { cluster: { nodes: own.slice(1), redisOptions: { password: own[0].password } } },
      { cluster: { nodes: own.map((node) => ({ ...node, host: 'node.invalid' })), dnsLookup } },
    ]);
  });

  scenario("on a Cluster, nothing that is unset erases a URL's TLS or password", async (rig) => {
    const topology = await rig.own(startCluster({ args: ['--requirepass', 'secret'], nodeTimeout: 5000 }));
    const { ca, ports } = await enableTls(rig, topology.servers);
    const { nodes, natMap } = topology.optionsVia((server) => ports.get(server)).cluster;
    const url = `rediss://:secret@${nodes[0]}`;
    await Promise.all([
      ...[undefined, null, false, ''].map((tls) => expectTls(rig, { cluster: { nodes: [url], natMap, redisOptions: { tls } } })),
      expectTls(rig, { cluster: { nodes: [nodes[1], url], natMap } }),
    ]);
    await expectSame(rig, { cluster: { nodes, natMap, redisOptions: { tls: { ca }, password: 'secret' } } }, [
      { cluster: { nodes: [url], natMap, redisOptions: { tls: { ca }, password: undefined, username: undefined } } },
      { cluster: { nodes: [{ ...Object.values(natMap)[0], tls: { ca }, password: 'secret' }], natMap, redisOptions: { tls: undefined, password: '' } } },
    ]);
  });
});
