import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { ClusterTopology } from '../support/cluster.js';
import { lagReplica, replicate } from '../support/replication.js';
import type { SentinelTopology } from '../support/sentinel.js';
import type { TestServer } from '../support/server.js';
import type { PrimaryTopology, QuorumTopology, Topology } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';
import type { Users } from './app-user.js';
import type { Fault, Faults, Stage } from './stage.js';
import { LINGERING_KEYS, LONG_TTL, TTL } from './workload.js';

export function flushScripts({ servers }: Topology): Fault {
  return async () => void (await Promise.all(servers.map(({ admin }) => admin.script('FLUSH'))));
}

/** One of these faults, on servers that hide their identity from the workers. */
export function withInfoDenied({ servers }: Topology, users: Users, faults: Faults): Fault {
  return async (stage) => {
    await users.setInfo(servers, '-info');
    await stage.withTurnover(() => stage.dwell(0, 2 * TTL));
    await stage.draw(faults)(stage);
    await stage.expectProgress();
    await users.setInfo(servers, '+info');
    // The first connection to see the identity again calls the roll, which must not fall into a later fault.
    await stage.cutLinks();
  };
}

/** Up to three flushes, so that one can fall into the recovery from another. */
async function flush(servers: TestServer[], stage: Stage): Promise<void> {
  for (let left = stage.random.pick([1, 1, 2, 3]); left > 0; left--) {
    const command = stage.random.pick(['flushdb', 'flushall'] as const);
    // An outage is counted from the last flush.
    await stage.whileDown(() => Promise.all(servers.map(({ admin }) => admin[command]())));
    await stage.dwell(0, TTL / 4);
  }
}

/** Takes a snapshot, and lets the locks move on. Returns the restart from that snapshot. */
async function snapshot(server: TestServer, stage: Stage): Promise<() => Promise<void>> {
  await server.admin.save();
  await stage.withTurnover(() => stage.dwell(0, TTL));
  return () => server.restart().then(() => dropSnapshot(server));
}

/** A server also keeps the snapshot of a full sync, and would start from it. */
async function dropSnapshot({ admin }: TestServer): Promise<void> {
  const [, dir] = (await admin.config('GET', 'dir')) as string[];
  await rm(join(dir!, 'dump.rdb'), { force: true });
}

export function primaryFaults(topology: PrimaryTopology): Faults {
  let [primary, spare] = topology.servers as [TestServer, TestServer];
  /** The old server goes on serving the sockets that it has. */
  const moveUrl = (prepare: Fault): Fault => async (stage) => {
    await prepare(stage);
    await stage.whileDown(async () => {
      await spare.admin.replicaof('NO', 'ONE');
      for (const { links } of stage.participants) links.get(topology.primary)!.targetPort = spare.port;
    });
    [primary, spare] = [spare, primary];
    await stage.dwell(3 * TTL, 5 * TTL);
    await Promise.all(topology.servers.map(dropSnapshot));
  };
  return {
    flush: (stage) => flush([primary], stage),
    'restart empty': (stage) => stage.whileDown(() => primary.restart()),
    'restart stale': async (stage) => stage.whileDown(await snapshot(primary, stage)),
    'kill server': (stage) =>
      stage.whileDown(async () => {
        await primary.kill();
        await stage.dwell(0.2 * TTL, 2 * TTL);
        await primary.restart();
      }),
    'freeze server': (stage) =>
      stage.whileDown(async () => {
        primary.freeze();
        await stage.dwell(0.2 * TTL, 2 * TTL);
        primary.thaw();
      }),
    'move URL to replica': moveUrl(() => replicate(spare, primary)),
    'move URL to stale replica': moveUrl(async (stage) => {
      await replicate(spare, primary);
      await spare.admin.replicaof('NO', 'ONE');
      await stage.withTurnover(() => stage.dwell(0, TTL));
    }),
    'move URL to empty server': moveUrl(async () => void (await spare.admin.flushall())),
  };
}

/** Only a minority is ever out of reach, but every server may lose its data. */
export function quorumFaults({ servers }: QuorumTopology): Faults {
  const onOneServer = (begin: ServerStep, end?: ServerStep): Fault => async (stage) => {
    const server = stage.random.pick(servers);
    await begin(server, stage);
    await stage.dwell(0, 2 * TTL);
    await stage.expectProgress();
    await end?.(server, stage);
  };
  const onLinks = (step: 'blackHole' | 'heal'): ServerStep => (server, stage) =>
    stage.participants.forEach(({ links }) => links.get(server)![step]());
  return {
    flush: (stage) => flush(stage.random.shuffle(servers).slice(stage.random.pick([0, 1, 2])), stage),
    'restart empty': onOneServer((server) => server.restart()),
    'restart stale': onOneServer(async (server, stage) => (await snapshot(server, stage))()),
    'rolling restart': async (stage) => {
      for (const server of servers) await stage.whileDown(() => server.restart()).then(() => stage.dwell(0, TTL));
    },
    'kill server': onOneServer((server) => server.kill(), (server) => server.restart()),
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
  /** Resolves once the running servers accept writes. */
  serving(): Promise<unknown>;
}

function failoverFaults(topology: SentinelTopology | ClusterTopology, pick: (stage: Stage) => Promise<Shard>): Faults {
  const onShard = (fault: (shard: Shard, stage: Stage) => Promise<unknown>): Fault => async (stage) => {
    await topology.settle();
    await fault(await pick(stage), stage);
    await topology.settle();
  };
  return {
    flush: onShard(({ primary }, stage) => flush([primary], stage)),
    'restart empty': onShard(({ primary, serving }, stage) => stage.whileDown(() => primary.restart().then(serving))),
    'planned failover': onShard(async (shard, stage) => {
      await stage.whileDown(shard.failover);
      // Under Sentinel there are two primaries until the shard is settled.
      await stage.dwell(TTL, 4 * TTL);
    }),
    'kill primary': onShard(async ({ primary, replaced, serving }, stage) => {
      await stage.whileDown(() => primary.kill().then(replaced).then(serving));
      await stage.expectProgress();
      await primary.restart();
    }),
    'freeze primary': onShard(async ({ primary, replaced, serving }, stage) => {
      primary.freeze();
      await stage.whileDown(() => replaced().then(serving));
      await stage.dwell(0, 3 * TTL);
      primary.thaw();
      await stage.dwell(0, 2 * TTL);
    }),
    'fail over to lagging replica': onShard(async ({ primary, replicas, replaced, serving }, stage) => {
      const catchUps = await Promise.all(replicas.map(lagReplica));
      // Sometimes for so long that the primary gives up on its replicas and grants locks that they never see.
      await stage.withTurnover(() => stage.dwell(0.2 * TTL, LONG_TTL + TTL));
      await stage.whileDown(async () => {
        await primary.kill();
        await Promise.all(catchUps.map((catchUp) => catchUp()));
        await replaced().then(serving);
      });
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
    const replaced = (): Promise<unknown> => topology.successorOf(primary);
    return { primary, replicas, failover: () => topology.failover(), replaced, serving: () => topology.primary() };
  });
}

export function clusterFaults(topology: ClusterTopology): Faults {
  const pickKey = (stage: Stage): string => `lock:${stage.random.pick([...LINGERING_KEYS, 'hot'])}`;
  const isOk = async ({ state, admin }: TestServer): Promise<boolean> =>
    state !== 'up' || (await admin.cluster('INFO')).includes('cluster_state:ok');
  const serving = (): Promise<unknown> => waitFor(async () => (await Promise.all(topology.servers.map(isOk))).every(Boolean));
  return {
    ...failoverFaults(topology, async (stage) => {
      const key = pickKey(stage);
      const mode = stage.random.pick([undefined, 'FORCE', 'TAKEOVER'] as const);
      const primary = await topology.primaryOf(key);
      const replicas = await topology.replicasOf(primary);
      const failover = (): Promise<unknown> => topology.failover(key, mode);
      return { primary, replicas, failover, replaced: () => topology.successorOf(primary, key), serving };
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
