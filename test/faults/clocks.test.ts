import { expect } from '@jest/globals';
import { startCluster } from '../support/cluster.js';
import { replicate } from '../support/replication.js';
import { SlotMigration } from '../support/slot-migration.js';
import { QuorumTopology } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';
import { expectExclusive } from './checks.js';
import { scenario } from './rig.js';
import { describeSkewed, startSkewedServer } from './skewed-server.js';

const ttl = 3000;
const tokenOf = (locks, key) => locks.withLock(key, { wait: '20s' }, async ({ token }) => token);

async function skewed(rig, skew, args?) {
  const server = await rig.own(startSkewedServer(skew, args));
  const [seconds] = await server.admin.time();
  expect((seconds - Date.now() / 1000) / skew).toBeGreaterThan(0.5);
  return server;
}

/** Of a key that is held across `change`, and of one that was free and so left no trace. */
async function expectTokensToRise([a, b], change) {
  const before = await tokenOf(a, '{k}free');
  const lock = await a.acquire('{k}held');
  await change();
  await expectExclusive(lock, b, '{k}held', ttl);
  expect(await tokenOf(b, '{k}free')).toBeGreaterThan(before);
}

describeSkewed('when clocks disagree', () => {
  for (const skew of [-3600, 3600]) {
    scenario(`a server that is ${skew} s off from the apps locks, renews and expires as usual`, async (rig) => {
      const [a, b] = await rig.pair({ redis: (await skewed(rig, skew)).url });
      await expectExclusive(await a.acquire('renewed', { ttl: 1500 }), b, 'renewed', 2000);
      await expectExclusive(await a.acquire('fixed', { ttl: 1500, renew: false }), b, 'fixed', 20_000);
    });
  }

  scenario("tokens rise in a running app when the server's clock steps back", async (rig) => {
    const server = await skewed(rig, 60);
    const { locks } = await rig.app({ redis: server.url });
    for (const skew of [59, 58, -3600]) {
      const before = await tokenOf(locks, 'k');
      await server.setSkew(skew);
      expect(await tokenOf(locks, 'k')).toBeGreaterThan(before);
    }
    expect(Number((await server.admin.time())[0])).toBeLessThan(Date.now() / 1000 - 3000);
  });

  scenario("a holder keeps its lock when the server's clock steps past the end of its lease", async (rig) => {
    const server = await skewed(rig, 60);
    const [holder, rival] = await rig.pair({ redis: server.url });
    const lock = await holder.acquire('k', { ttl: '5m' });
    await server.setSkew(3600);
    await expectExclusive(lock, rival, 'k', 2000);
    expect(lock.signal.aborted).toBe(false);
  });

  for (const successor of ['an empty server', 'a replica']) {
    scenario(`tokens rise when ${successor} whose clock is a minute behind takes over`, async (rig) => {
      const [first, second] = await Promise.all([rig.server(), skewed(rig, -60)]);
      if (successor === 'a replica') await replicate(second, first);
      const endpoint = await rig.proxy(first);
      await expectTokensToRise(await rig.pair({ redis: endpoint.url, ttl }), async () => {
        await first.kill();
        await second.admin.replicaof('NO', 'ONE');
        endpoint.targetPort = second.port;
      });
    });
  }

  for (const skew of [-60, 60]) {
    scenario(
      `locks stay exclusive and tokens rise when a slot moves to a new node that is ${skew} s off`,
      async (rig) => {
        const cluster = await rig.own(startCluster({ nodeTimeout: 5000 }));
        const target = await skewed(rig, skew, ['--cluster-enabled', 'yes']);
        const source = await cluster.primaryOf('{k}');
        const nodes = [...cluster.servers, target];
        for (const { host, port } of cluster.servers) await target.admin.cluster('MEET', host, port);
        for (const { admin } of nodes) {
          await waitFor(async () => /state:ok.*known_nodes:4/s.test(await admin.cluster('INFO')));
          await waitFor(async () => !(await admin.cluster('NODES')).includes('handshake'));
        }
        const migration = new SlotMigration(await cluster.slotOf('{k}'), source, target, nodes);
        await expectTokensToRise(await rig.pair({ ...cluster.options, ttl }), async () => {
          await migration.begin();
          await migration.finish();
        });
      },
    );
  }

  scenario('on a quorum, tokens rise when the node whose clock is ahead drops out', async (rig) => {
    const servers = await Promise.all([skewed(rig, 60), rig.server(), rig.server()]);
    const { options, proxies } = await rig.proxied(new QuorumTopology(servers));
    const apps = await rig.pair({ ...options, ttl });
    // With another node away, every grant needs the vote of the one that is ahead.
    proxies.get(servers[2]).refuse();
    await expectTokensToRise(apps, async () => {
      proxies.get(servers[2]).heal();
      await servers[0].kill();
    });
  });
});
