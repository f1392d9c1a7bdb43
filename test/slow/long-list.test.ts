import { scenario } from '../faults/rig.js';
import { expectLongList } from '../features/long-list.js';
import { startCluster } from '../support/cluster.js';
import { describeNative } from '../support/describe-native.js';
import { startPrimary, startQuorum, type Topology } from '../support/topology.js';

const TOPOLOGIES: Record<string, () => Promise<Topology>> = { 'one primary': startPrimary, 'a Cluster': startCluster, 'a quorum': startQuorum };

describeNative('list streams 100,000 locks in flat memory and in small steps', () => {
  for (const [name, start] of Object.entries(TOPOLOGIES)) {
    scenario(`on ${name}`, async (rig) => expectLongList(rig, await rig.own(start())));
  }
});
