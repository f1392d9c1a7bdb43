import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterTopology } from '../support/cluster.js';
import { lagReplica } from '../support/replication.js';
import type { SentinelTopology } from '../support/sentinel.js';
import type { TestServer } from '../support/server.js';
import type { PrimaryTopology, QuorumTopology, Topology } from '../support/topology.js';
import type { Fault, Faults, Stage } from './stage.js';
import { LINGERING_KEYS, LONG_TTL, TTL } from './workload.js';

export function flushScripts({ servers }: Topology): Fault {
  return async () => void (await Promise.all(servers.map(({ admin }) => admin.script('FLUSH'))));
}

export function primaryFaults({ primary }: PrimaryTopology): Faults {
  return {
    'restart empty': () => primary.restart(),
    'kill server': async (stage) => {
      await primary.kill();
      await stage.dwell(0.2 * TTL, 2 * TTL);
      await primary.restart();
    },
    'freeze server': async (stage) => {
      primary.freeze();
      await stage.dwell(0.2 * TTL, 2 * TTL);
      primary.thaw();
    },
  };
}

/** Only ever a minority: one server, and the next not before a restarted one has outlived every earlier lease. */
export function quorumFaults(topology: QuorumTopology): Faults {
  const onOneServer = (begin: ServerStep, end: ServerStep): Fault => async (stage) => {
    const server = stage.random.pick(topology.servers);
    await begin(server, stage);
    await stage.dwell(0, 2 * TTL);
    await stage.expectProgress();
    await end(server, stage);
  };
  const onLinks = (step: 'blackHole' | 'heal'): ServerStep => (server, stage) =>
    stage.participants.forEach(({ links }) => links.get(server)![step]());
  const rejoin: ServerStep = () => sleep(LONG_TTL);
  return {
    'restart empty': onOneServer((server) => server.restart(), rejoin),
    'kill server': onOneServer((server) => server.kill(), (server) => server.restart().then(() => sleep(LONG_TTL))),
    'freeze server': onOneServer((server) => server.freeze(), (server) => server.thaw()),
    'black-hole server': onOneServer(onLinks('blackHole'), onLinks('heal')),
  };
}

type ServerStep = (server: TestServer, stage: Stage) => unknown;

/** A primary with its replicas: all of a Sentinel deployment, or a part of a Cluster. */
interface Shard {
  primary: TestServer;
  replicas: TestServer[];
  /** Promotes a replica while the primary runs. */
  failover(): Promise<unknown>;
  /** Resolves once a replica has taken over from the silent primary. */
  replaced(): Promise<unknown>;
}

function failoverFaults(topology: SentinelTopology | ClusterTopology, pick: (stage: Stage) => Promise<Shard>): Faults {
  const onShard = (fault: (shard: Shard, stage: Stage) => Promise<unknown>): Fault => async (stage) => {
    await topology.settle();
    await fault(await pick(stage), stage);
    await topology.settle();
  };
  return {
    'restart empty': onShard(({ primary }) => primary.restart()),
    'planned failover': onShard(async (shard, stage) => {
      await shard.failover();
      // Under Sentinel there are two primaries until the shard is settled.
      await stage.dwell(TTL, 4 * TTL);
    }),
    'kill primary': onShard(async ({ primary, replaced }, stage) => {
      await primary.kill();
      await replaced();
      await stage.expectProgress();
      await primary.restart();
    }),
    'freeze primary': onShard(async ({ primary, replaced }, stage) => {
      primary.freeze();
      await replaced();
      await stage.dwell(0, 3 * TTL);
      primary.thaw();
      await stage.dwell(0, 2 * TTL);
    }),
    'fail over to lagging replica': onShard(async ({ primary, replicas, replaced }, stage) => {
      const catchUps = await Promise.all(replicas.map(lagReplica));
      // Sometimes for so long that the primary gives up on its replicas and grants locks that they never see.
      await stage.withTurnover(() => stage.dwell(0.2 * TTL, LONG_TTL + TTL));
      await primary.kill();
      await Promise.all(catchUps.map((catchUp) => catchUp()));
      await replaced();
      await primary.restart();
      // It comes back empty, and under Sentinel as a primary.
      await stage.dwell(0, LONG_TTL + TTL);
    }),
    'kill replica': onShard(async ({ replicas }, stage) => {
      const replica = stage.random.pick(replicas);
      await replica.kill();
      await stage.expectProgress();
      await replica.restart();
    }),
  };
}

export function sentinelFaults(topology: SentinelTopology): Faults {
  return failoverFaults(topology, async () => {
    const [primary, replicas] = await Promise.all([topology.primary(), topology.replicas()]);
    return { primary, replicas, failover: () => topology.failover(), replaced: () => topology.successorOf(primary) };
  });
}

export function clusterFaults(topology: ClusterTopology): Faults {
  const pickKey = (stage: Stage): string => `lock:${stage.random.pick([...LINGERING_KEYS, 'hot'])}`;
  return {
    ...failoverFaults(topology, async (stage) => {
      const key = pickKey(stage);
      const mode = stage.random.pick([undefined, 'FORCE', 'TAKEOVER'] as const);
      const primary = await topology.primaryOf(key);
      const replicas = await topology.replicasOf(primary);
      const failover = (): Promise<unknown> => topology.failover(key, mode);
      return { primary, replicas, failover, replaced: () => topology.successorOf(primary, key) };
    }),
    'migrate slots': async (stage) => {
      for (const key of new Set([pickKey(stage), pickKey(stage), 'lock:hot'])) {
        await topology.settle();
        const migration = await topology.beginMigration(key);
        await stage.dwell(0, TTL / 2);
        await migration.moveKeys();
        await stage.expectProgress();
        await migration.finish();
      }
      await topology.settle();
    },
  };
}
