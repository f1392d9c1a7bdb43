import { scenario } from '../faults/rig.js';
import { expectReceiptsLost, type Loss } from '../features/lost-receipts.js';
import { startCluster } from '../support/cluster.js';
import { describeNative } from '../support/describe-native.js';
import { lagReplica } from '../support/replication.js';
import { startSentinel } from '../support/sentinel.js';
import type { TestServer } from '../support/server.js';
import { waitFor } from '../support/wait-for.js';

/** The replica that takes over has both locks in transit, and has not seen that one was resumed. */
function staleFailover(primary: TestServer, replica: TestServer, replaced: () => Promise<unknown>): Loss {
  let catchUp: () => Promise<unknown>;
  return {
    async copy() {
      await waitFor(async () => (await primary.admin.set('{k}mark', 1).then(() => primary.admin.wait(1, 1000))) === 1);
      catchUp = await lagReplica(replica);
    },
    strike: () => primary.kill().then(catchUp).then(replaced),
  };
}

describeNative('a receipt fails, and a used one does not revive,', () => {
  scenario('after Sentinel promotes a stale replica', async (rig) => {
    const topology = await rig.own(startSentinel({ replicas: 1 }));
    const [primary, replica] = topology.servers;
    await expectReceiptsLost(rig, topology.options, staleFailover(primary, replica, () => topology.successorOf(primary)));
  });

  scenario('after a Cluster promotes a stale replica', async (rig) => {
    const topology = await rig.own(startCluster({ replicas: 1 }));
    const primary = await topology.primaryOf('{k}');
    const [replica] = await topology.replicasOf(primary);
    await expectReceiptsLost(rig, topology.options, staleFailover(primary, replica, () => topology.successorOf(primary, '{k}')));
  });

  scenario('after a planned failover in a Cluster', async (rig) => {
    const topology = await rig.own(startCluster({ replicas: 1 }));
    await expectReceiptsLost(rig, topology.options, { strike: () => topology.failover('{k}') });
  });

  scenario('after a flush of a shard', async (rig) => {
    const topology = await rig.own(startCluster());
    await expectReceiptsLost(rig, topology.options, { strike: async () => (await topology.primaryOf('{k}')).admin.flushall() });
  });
});
