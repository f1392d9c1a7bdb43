import { startCluster } from '../support/cluster.js';
import { startSentinel } from '../support/sentinel.js';
import { startServer } from '../support/server.js';
import { PrimaryTopology, startQuorum, type Topology } from '../support/topology.js';
import { Users } from './app-user.js';
import { behindHoldersBack, HOLDER_FAULTS } from './holder-faults.js';
import { clusterFaults, flushScripts, primaryFaults, quorumFaults, sentinelFaults, withInfoDenied } from './server-faults.js';
import type { Faults } from './stage.js';

/** Running servers, and every fault that can be played against them. */
export interface Arena {
  topology: Topology;
  faults: Faults;
}

function arena<T extends Topology>(start: (args: string[]) => Promise<T>, faultsOf: (topology: T) => Faults) {
  return async (dir: string): Promise<Arena> => {
    const users = new Users(dir);
    const topology = await start(await users.serverArgs());
    const serverFaults = faultsOf(topology);
    // A holder that sees a loss asserts its hold at once, which can hide that nothing else protects it.
    const unseen = {
      'holder and server fault': behindHoldersBack(serverFaults),
      'restart unseen by holder': behindHoldersBack({ 'restart empty': serverFaults['restart empty']! }),
      'flush unseen by holder': behindHoldersBack({ flush: serverFaults.flush! }),
    };
    const faults = {
      ...HOLDER_FAULTS,
      ...serverFaults,
      ...unseen,
      'INFO denied': withInfoDenied(topology, users, serverFaults),
      'INFO denied, unseen by holder': withInfoDenied(topology, users, unseen),
      'flush scripts': flushScripts(topology),
    };
    return { topology, faults };
  };
}

/** A server behind a URL, and a spare one for the URL to move to. */
async function startWithSpare(args: string[]): Promise<PrimaryTopology> {
  const [primary, spare] = await Promise.all([startServer(args), startServer(args)]);
  return new PrimaryTopology(primary, [spare]);
}

export const ARENAS = {
  primary: arena(startWithSpare, primaryFaults),
  sentinel: arena((args) => startSentinel({ replicas: 2, args }), sentinelFaults),
  cluster: arena((args) => startCluster({ replicas: 1, args }), clusterFaults),
  quorum: arena((args) => startQuorum({ args }), quorumFaults),
};

export type TopologyName = keyof typeof ARENAS;
