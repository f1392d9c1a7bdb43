import type { ModuleOptions } from './app.js';
import { waitForSync } from './replication.js';
import { startServers, type TestServer } from './server.js';
import { SlotMigration } from './slot-migration.js';
import { type Route, Topology, type TopologyOptions } from './topology.js';
import { waitFor } from './wait-for.js';

const SHARDS = 3;
const SLOTS = 16_384;
const FAILOVER_LIMIT = 40_000;

export class ClusterTopology extends Topology {
  optionsVia(route: Route): ModuleOptions {
    const nodes = this.servers.map((server) => `${server.host}:${route(server)}`);
    return { cluster: { nodes, natMap: this.natMap(route) } };
  }

  slotOf(redisKey: string): Promise<number> {
    return this.running[0]!.admin.cluster('KEYSLOT', redisKey);
  }

  /** The owner of a Redis key (with its prefix), once all running nodes name the same one. */
  async primaryOf(redisKey: string): Promise<TestServer> {
    const slot = await this.slotOf(redisKey);
    return waitFor(async () => {
      const views = await Promise.all(this.running.map(({ admin }) => admin.cluster('SLOTS')));
      const ports = views.map((ranges) => ranges.find(([from, to]) => from <= slot && slot <= to)?.[2]?.[1]);
      return this.servers.find((server) => ports.every((port) => port === server.port));
    }, FAILOVER_LIMIT);
  }

  /** The running nodes that are primaries. */
  primaries(): Promise<TestServer[]> {
    return this.runningWhere((info) => info.role === 'master');
  }

  replicasOf(primary: TestServer): Promise<TestServer[]> {
    return this.runningWhere((info) => Number(info.master_port) === primary.port);
  }

  /** Promotes a replica of the key's owner, and returns it. With a `mode`, the replica does not catch up first. */
  async failover(redisKey: string, mode?: 'FORCE' | 'TAKEOVER'): Promise<TestServer> {
    const old = await this.primaryOf(redisKey);
    const replica = await waitFor(async () => (await this.replicasOf(old))[0]);
    const isPromoted = async (): Promise<boolean> => (await replica.info('replication')).role === 'master';
    // Redis drops a manual failover that has not won its vote in 5 s.
    await waitFor(async () => {
      if (!(await isPromoted())) await replica.admin.call('CLUSTER', 'FAILOVER', ...(mode ? [mode] : []));
      return waitFor(isPromoted, 5500);
    }, FAILOVER_LIMIT);
    return this.successorOf(old, redisKey);
  }

  /** Waits for the failover that follows when `old` is killed or frozen; returns the key's new owner. */
  successorOf(old: TestServer, redisKey: string): Promise<TestServer> {
    return waitFor(async () => {
      const primary = await this.primaryOf(redisKey);
      return primary !== old && primary;
    }, FAILOVER_LIMIT);
  }

  /** Opens a migration of the key's slot to another primary, and leaves it open with no key moved. */
  async beginMigration(redisKey: string): Promise<SlotMigration> {
    const source = await this.primaryOf(redisKey);
    const primaries = await this.primaries();
    const target = primaries[(primaries.indexOf(source) + 1) % primaries.length]!;
    const migration = new SlotMigration(await this.slotOf(redisKey), source, target, primaries);
    await migration.begin();
    return migration;
  }

  /** Moves the key's slot to another primary, and returns that. */
  async migrate(redisKey: string): Promise<TestServer> {
    const migration = await this.beginMigration(redisKey);
    await migration.finish();
    return migration.target;
  }

  /** Waits until the running nodes are healthy, agree on who serves what, and have their replicas in step. */
  async settle(): Promise<void> {
    await waitFor(async () => {
      const views = await Promise.all(this.running.map(viewOf));
      return views.every((view) => view && view === views[0]);
    }, FAILOVER_LIMIT);
    for (const primary of await this.primaries()) {
      await Promise.all((await this.replicasOf(primary)).map((replica) => waitForSync(replica, primary)));
    }
  }

  private get running(): TestServer[] {
    return this.servers.filter((server) => server.state === 'up');
  }

  private async runningWhere(matches: (info: Record<string, string>) => boolean): Promise<TestServer[]> {
    const { running } = this;
    const infos = await Promise.all(running.map((server) => server.info('replication')));
    return running.filter((_, index) => matches(infos[index]!));
  }
}

/** Each node's id, health, primary and slots as `server` sees them, or nothing while it takes the cluster for down. */
async function viewOf({ admin }: TestServer): Promise<string | undefined> {
  if (!(await admin.cluster('INFO')).includes('cluster_state:ok')) return undefined;
  const lines = String(await admin.cluster('NODES')).trim().split('\n');
  const nodes = lines.map((line) => {
    const [id, , flags, primary, , , , , ...slots] = line.split(' ');
    return [id, flags?.includes('fail'), primary, ...slots.filter((range) => !range.startsWith('['))].join();
  });
  return nodes.sort().join('\n');
}

export interface ClusterOptions extends TopologyOptions {
  /** Milliseconds of silence after which a node counts as down. */
  nodeTimeout?: number;
}

/** Three shards, by default with no replicas. */
export async function startCluster(options: ClusterOptions = {}): Promise<ClusterTopology> {
  const { replicas = 0, args = [], nodeTimeout = 1500 } = options;
  const settings = {
    'cluster-enabled': 'yes',
    'cluster-node-timeout': String(nodeTimeout),
    'cluster-replica-validity-factor': '0',
    // A node with no replication offset is left out of CLUSTER SLOTS and of elections.
    'repl-ping-replica-period': '1',
  };
  const flags = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
  const servers = await startServers(SHARDS * (1 + replicas), [...flags, ...args]);
  await Promise.all(servers.map(({ admin }, index) => admin.cluster('SET-CONFIG-EPOCH', index + 1)));
  for (const [index, { admin }] of servers.entries()) {
    if (index < SHARDS) await admin.call('CLUSTER', 'ADDSLOTS', ...slotsOfShard(index));
    for (const { host, port } of servers.slice(0, index)) await admin.cluster('MEET', host, port);
  }
  for (const [index, { admin }] of servers.slice(SHARDS).entries()) {
    const primaryId = await servers[index % SHARDS]!.admin.cluster('MYID');
    await waitFor(() => admin.cluster('REPLICATE', primaryId));
  }
  const topology = new ClusterTopology(servers);
  await topology.settle();
  return topology;
}

function slotsOfShard(shard: number): number[] {
  return [...Array(SLOTS).keys()].filter((slot) => Math.floor((slot * SHARDS) / SLOTS) === shard);
}
