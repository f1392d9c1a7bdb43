import type { ModuleOptions } from './app.js';
import { replicate } from './replication.js';
import { startServer, startServers, type TestServer } from './server.js';

/** The port that clients should dial for a server: its own, or that of a proxy in front of it. */
export type Route = (server: TestServer) => number;

export abstract class Topology {
  /** The servers that hold data. */
  constructor(readonly servers: TestServer[]) {}

  /** What `RedisLockModule.forRoot` needs to reach these servers. It survives JSON. */
  get options(): ModuleOptions {
    return this.optionsVia((server) => server.port);
  }

  abstract optionsVia(route: Route): ModuleOptions;

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
  }

  /** For ioredis, which learns the addresses of Sentinel's and Cluster's servers from the servers. */
  protected natMap(route: Route): Record<string, { host: string; port: number }> {
    const rerouted = this.servers.filter((server) => route(server) !== server.port);
    return Object.fromEntries(rerouted.map((server) => [server.address, { host: server.host, port: route(server) }]));
  }
}

export class PrimaryTopology extends Topology {
  constructor(
    readonly primary: TestServer,
    readonly replicas: TestServer[],
  ) {
    super([primary, ...replicas]);
  }

  optionsVia(route: Route): ModuleOptions {
    return { redis: `redis://${this.primary.host}:${route(this.primary)}` };
  }
}

export class QuorumTopology extends Topology {
  optionsVia(route: Route): ModuleOptions {
    return { quorum: this.servers.map((server) => `redis://${server.host}:${route(server)}`) };
  }
}

export interface TopologyOptions {
  /** Replicas of each primary. */
  replicas?: number;
  /** More arguments for each data server. */
  args?: string[];
}

/** One primary, by default with no replica. A replica that is restarted needs `replicate()` again. */
export async function startPrimary({ replicas = 0, args }: TopologyOptions = {}): Promise<PrimaryTopology> {
  const [primary, followers] = await Promise.all([startServer(args), startServers(replicas, args)]);
  await Promise.all(followers.map((replica) => replicate(replica, primary)));
  return new PrimaryTopology(primary, followers);
}

/** Independent primaries for Redlock. */
export async function startQuorum({ size = 3, args = [] as string[] } = {}): Promise<QuorumTopology> {
  return new QuorumTopology(await startServers(size, args));
}
