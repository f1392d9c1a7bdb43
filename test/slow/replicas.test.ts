import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { callsOf } from '../faults/checks.js';
import { Duel, startHolder } from '../faults/recovery/duel.js';
import { clusterSite, sentinelSite, TAG, urlSite, USER_ARGS } from '../faults/recovery/site.js';
import { expectUnder, scenario } from '../faults/rig.js';
import { machineTime } from '../support/clock.js';
import { describeNative } from '../support/describe-native.js';
import { waitForSync } from '../support/replication.js';
import { SlotMigration } from '../support/slot-migration.js';
import { waitFor } from '../support/wait-for.js';

/** Longer than a confirmation of the primary lasts under Sentinel or on a Cluster. */
const WATCH = 3000;

async function addNode(rig, { topology, primary }) {
  const node = await rig.server('--cluster-enabled', 'yes', ...USER_ARGS);
  for (const { host, port } of topology.servers) await node.admin.cluster('MEET', host, port);
  const id = await node.admin.cluster('MYID');
  for (const { admin } of topology.servers) await waitFor(async () => (await admin.cluster('NODES')).includes(id));
  await waitFor(async () => (await node.admin.cluster('INFO')).includes('cluster_state:ok'));
  return { node, primaryId: await primary.admin.cluster('MYID') };
}

async function addReplica(rig, site, port = site.primary.port) {
  if (!site.topology.options.cluster) return rig.server('--replicaof', site.primary.host, String(port), ...USER_ARGS);
  const { node, primaryId } = await addNode(rig, site);
  await waitFor(() => node.admin.cluster('REPLICATE', primaryId));
  return node;
}

async function beginDuels(rig, site) {
  const holder = startHolder(rig);
  const duels = [new Duel(rig, 'app', holder), new Duel(rig, 'hidden', holder)];
  await Promise.all(duels.map((duel) => duel.boot(site.options(duel.name)).then(() => duel.begin())));
  const since = machineTime();
  return {
    locks: duels[0].rival.locks,
    async expectUndisturbed() {
      await Promise.all(duels.map((duel) => duel.expectKept()));
      expectUnder(1000, Object.fromEntries(duels.map(({ name, rival }) => [name, rival.outage(since)])));
    },
  };
}

async function medianLatency(locks) {
  const times = [];
  while (times.length < 21) {
    const start = performance.now();
    await locks.withLock(`${TAG}timed`, () => times.push(performance.now() - start));
  }
  return times.sort((x, y) => x - y)[10];
}

for (const [name, start] of Object.entries({ 'a URL': urlSite, Sentinel: sentinelSite, 'a Cluster': clusterSite })) {
  describeNative(`on ${name}`, () => {
    scenario('a replica that is added, stalled, far away, pretended or removed stops and slows nothing', async (rig) => {
      const site = await start(rig, { replicas: 1 });
      const { primary } = site;
      const { locks, expectUndisturbed } = await beginDuels(rig, site);
      const latencies = {};
      const watch = async (event) => (latencies[event] = await sleep(WATCH).then(() => medianLatency(locks)));

      const added = await addReplica(rig, site);
      await waitForSync(added, primary);
      await watch('added');
      added.freeze();
      await watch('stalled');
      added.thaw();

      const link = await rig.proxy(primary);
      link.delay(300);
      const far = await rig.server('--replicaof', link.host, String(link.port), '--replica-priority', '0');
      await waitFor(async () => (await far.info('replication')).master_link_status === 'up');
      await watch('far away');

      // As a backup tool does, it takes the stream and acknowledges nothing.
      const pretender = connect(primary.port, primary.host).on('error', () => {});
      rig.defer(() => pretender.destroy());
      pretender.resume().write('PSYNC ? -1\r\n');
      await watch('pretended');
      expect((await primary.info('replication')).connected_slaves).toBe('4');

      await Promise.all([added, far, ...site.replicas].map((replica) => replica.kill()));
      await watch('removed');
      await expectUndisturbed();
      expectUnder(20, latencies);
    });
  });
}

describeNative('a Cluster', () => {
  scenario('is scaled out and in with no outage', async (rig) => {
    const site = await clusterSite(rig);
    const { topology, primary } = site;
    const { expectUndisturbed } = await beginDuels(rig, site);
    const { node } = await addNode(rig, site);
    const slots = [await topology.slotOf(TAG), 7000];
    const move = async (source, target) => {
      for (const slot of slots) {
        const migration = new SlotMigration(slot, source, target, topology.servers);
        await migration.begin();
        await sleep(300).then(() => migration.moveKeys());
        await sleep(300).then(() => migration.finish());
      }
      await sleep(WATCH);
    };
    await move(primary, node);
    expect(await callsOf(/evalsha/, node)).toBeGreaterThan(20);
    await move(node, primary);
    await node.kill();
    await sleep(WATCH);
    await expectUndisturbed();
  });
});
