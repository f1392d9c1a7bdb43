import { startCluster } from '../support/cluster.js';
import { startSentinel } from '../support/sentinel.js';
import { startPrimary, startQuorum, type Topology } from '../support/topology.js';
import { behindHoldersBack, HOLDER_FAULTS } from './holder-faults.js';
import { clusterFaults, flushScripts, primaryFaults, quorumFaults, sentinelFaults } from './server-faults.js';
import type { Faults } from './stage.js';

/** Running servers, and every fault that can be played against them. */
export interface Arena {
  topology: Topology;
  faults: Faults;
}

function arena<T extends Topology>(topology: T, faultsOf: (topology: T) => Faults): Arena {
  const serverFaults = faultsOf(topology);
  const combined = {
    'holder and server fault': behindHoldersBack(serverFaults),
    // A holder that sees a restart asserts its hold at once, which can hide that nothing else protects it.
    'restart unseen by holder': behindHoldersBack({ 'restart empty': serverFaults['restart empty']! }),
  };
  const faults = { ...HOLDER_FAULTS, ...serverFaults, ...combined, 'flush scripts': flushScripts(topology) };
  return { topology, faults };
}

export const ARENAS = {
  primary: async () => arena(await startPrimary(), primaryFaults),
  sentinel: async () => arena(await startSentinel({ replicas: 2 }), sentinelFaults),
  cluster: async () => arena(await startCluster({ replicas: 1 }), clusterFaults),
  quorum: async () => arena(await startQuorum(), quorumFaults),
} satisfies Record<string, () => Promise<Arena>>;

export type TopologyName = keyof typeof ARENAS;
