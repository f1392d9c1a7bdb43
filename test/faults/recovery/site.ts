import type { ModuleOptions } from '../../support/app.js';
import { type ClusterOptions, type ClusterTopology, startCluster } from '../../support/cluster.js';
import type { FaultProxy } from '../../support/proxy.js';
import { type SentinelOptions, type SentinelTopology, startSentinel } from '../../support/sentinel.js';
import type { TestServer } from '../../support/server.js';
import { type Route, startPrimary, startQuorum, type Topology } from '../../support/topology.js';
import { LEAST_ACL } from '../least-acl.js';
import type { Rig } from '../rig.js';

/** Every key of these tests begins with this, so that on a Cluster one shard has them all. */
export const TAG = '{k}';

const USERS = { app: LEAST_ACL, hidden: [...LEAST_ACL, '-info'], fronted: [...LEAST_ACL, '-info', '+echo'] };
export const USER_ARGS = Object.entries(USERS).flatMap(([name, rules]) => ['--user', name, 'on', '>secret', ...rules]);

/** One topology on running servers. Apps log in with the least ACL. */
export class Site<T extends Topology = Topology> {
  constructor(
    private readonly rig: Rig,
    readonly topology: T,
    /** The servers that have the tests' keys: one, or all of a quorum. */
    readonly primaries: TestServer[],
    readonly replicas: TestServer[],
    private readonly route: Route = ({ port }) => port,
  ) {}

  get primary(): TestServer {
    return this.primaries[0]!;
  }

  options(user: keyof typeof USERS = 'app'): ModuleOptions {
    return logIn(this.topology.optionsVia(this.route), user);
  }

  /** Options that lead through proxies of their own. */
  async proxied(user: keyof typeof USERS = 'app'): Promise<{ options: ModuleOptions; proxies: FaultProxy[] }> {
    const { options, proxies } = await this.rig.proxied(this.topology, this.route);
    return { options: logIn(options, user), proxies: [...proxies.values()] };
  }
}

function logIn({ redis, cluster, quorum }: ModuleOptions, username: string): ModuleOptions {
  const login = { username, password: 'secret' };
  const inUrl = (url: unknown): string => String(url).replace('//', `//${username}:secret@`);
  if (quorum) return { quorum: quorum.map(inUrl) };
  if (cluster) return { cluster: { ...cluster, redisOptions: login } } as ModuleOptions;
  return { redis: typeof redis === 'string' ? inUrl(redis) : { ...redis, ...login } } as ModuleOptions;
}

export type SiteOptions = SentinelOptions & ClusterOptions;

const withUsers = (options: SiteOptions): SiteOptions => ({ ...options, args: [...USER_ARGS, ...(options.args ?? [])] });

/** One URL, which leads to a proxy whose target can be moved, as a managed service moves its endpoint. */
export async function urlSite(rig: Rig, options: SiteOptions = {}): Promise<Site & { endpoint: FaultProxy }> {
  const topology = await rig.own(startPrimary(withUsers(options)));
  const endpoint = await rig.proxy(topology.primary);
  return Object.assign(new Site(rig, topology, [topology.primary], topology.replicas, () => endpoint.port), { endpoint });
}

export async function sentinelSite(rig: Rig, options: SiteOptions = {}): Promise<Site<SentinelTopology>> {
  const topology = await rig.own(startSentinel(withUsers({ downAfter: 10_000, ...options })));
  return new Site(rig, topology, topology.servers.slice(0, 1), topology.servers.slice(1));
}

export async function clusterSite(rig: Rig, options: SiteOptions = {}): Promise<Site<ClusterTopology>> {
  const topology = await rig.own(startCluster(withUsers({ nodeTimeout: 5000, ...options })));
  const primary = await topology.primaryOf(TAG);
  return new Site(rig, topology, [primary], await topology.replicasOf(primary));
}

export async function quorumSite(rig: Rig, options: SiteOptions = {}): Promise<Site> {
  const topology = await rig.own(startQuorum(withUsers(options)));
  return new Site(rig, topology, topology.servers, []);
}

export type StartSite = (rig: Rig, options?: SiteOptions) => Promise<Site>;

export const SITES = { 'a URL': urlSite, Sentinel: sentinelSite, 'a Cluster': clusterSite, 'a quorum': quorumSite } satisfies Record<string, StartSite>;
