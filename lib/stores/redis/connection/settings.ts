import type { Cluster, ClusterNode, Redis, RedisOptions } from 'ioredis';
import { LockUsageError } from '../../../core/api/errors.js';
import { ClusterTopology } from '../topology/cluster.topology.js';
import { SentinelTopology } from '../topology/sentinel.topology.js';
import { SingleTopology } from '../topology/single.topology.js';
import { nameOf, type Topology, type TopologyHost } from '../topology/topology.js';
import { ClusterNodes, type ClusterSource } from './cluster-nodes.js';
import type { Login } from './credentials.js';
import type { Target } from './dial.js';
import { addressOf, withoutBlanks } from './options.js';
import { parseUrl, toList } from './url.js';

/** ioredis's options. The Sentinels may also be given as `'host:port'`, in an array or with commas. */
export interface RedisSourceOptions extends Omit<RedisOptions, 'sentinels'> {
  readonly sentinels?: string | readonly (string | NonNullable<RedisOptions['sentinels']>[number])[];
}

/** A URL, ioredis options (Sentinel included), or a client whose settings are borrowed. */
export type RedisSource = string | RedisSourceOptions | Redis | Cluster;

/** One Redis, checked but not yet connected. */
export interface Deployment {
  /** Equal for two that are plainly the same server. */
  readonly name: string;
  readonly keyPrefix: string;
  readonly clustered: boolean;
  open(host: TopologyHost): Topology;
}

const SENTINEL_PORT = 26_379;

// No message here shows the value, which may hold a password.
export function toDeployment(source: RedisSource, option: string, login: Login | undefined): Deployment {
  if (typeof source === 'string') return fromOptions(parseUrl(source, option), option, login);
  if (typeof source !== 'object' || source === null || Array.isArray(source)) {
    throw new LockUsageError(`${option} must be a redis:// URL, ioredis options or an ioredis client`);
  }
  refuseNodeRedis(source, option);
  if (!('duplicate' in source)) return fromOptions(source, option, login);
  if (source.isCluster) return toClusterDeployment(source as Cluster, option, login);
  const client = source as Redis;
  return fromOptions(client.options, option, login ?? { current: async () => client.options });
}

export function toClusterDeployment(given: ClusterSource | Cluster, option: string, login: Login | undefined): Deployment {
  refuseNodeRedis(given, option);
  const borrowed = typeof given === 'object' && 'duplicate' in given;
  const source = (): ClusterSource =>
    borrowed ? { ...given.options, nodes: Reflect.get(given, 'startupNodes') as ClusterNode[] } : given;
  const nodes = new ClusterNodes(source, option, login ?? (borrowed ? 'borrowed' : undefined));
  const { keyPrefix, redisOptions } = source();
  return {
    name: nameOf(nodes.addresses[0]!),
    keyPrefix: String(keyPrefix || redisOptions?.keyPrefix || ''),
    clustered: true,
    open: (host) => new ClusterTopology(nodes.addresses, (address) => nodes.targetAt(address), host),
  };
}

function refuseNodeRedis(source: unknown, option: string): void {
  if (typeof source !== 'object' || source === null || !('isOpen' in source)) return;
  throw new LockUsageError(
    `${option} is a client of the "redis" package (node-redis), and this library connects with ioredis. ` +
      "Give the server's address in its place: redis: 'redis://host:6379', or cluster: { nodes: ['host:6379'] }",
  );
}

function fromOptions(given: RedisSourceOptions, option: string, login: Login | undefined): Deployment {
  const { sentinels: listed, ...rest } = withoutBlanks(given);
  const options: Target = { ...rest, login };
  const common = { keyPrefix: String(options.keyPrefix ?? ''), clustered: false };
  if (!/^\d+$/.test(String(options.db ?? 0).trim())) throw new LockUsageError(`${option} has a bad database number`);
  if (options.family !== undefined) options.family = Number(options.family);
  if (!listed) {
    const address = options.path === undefined ? addressOf(given, option) : undefined;
    const name = address ? nameOf(address) : options.path!;
    return { ...common, name, open: (host) => new SingleTopology({ ...options, ...address }, host) };
  }
  const each = `Each of ${option}.sentinels`;
  const sentinels = toList(listed).map((one) => addressOf(typeof one === 'string' ? parseSentinel(one, each) : one, each, SENTINEL_PORT));
  if (!options.name || sentinels.length === 0) {
    throw new LockUsageError(`${option} needs both sentinels: [{ host, port }, ...] and the primary's name`);
  }
  const name = `${options.name}@${nameOf(sentinels[0]!)}`;
  return { ...common, name, open: (host) => new SentinelTopology({ ...options, sentinels }, host) };
}

/** Sentinels share their settings, so those of one URL would be dropped in silence. */
function parseSentinel(text: string, option: string): RedisOptions {
  const options = parseUrl(text, option, SENTINEL_PORT);
  if (!options.tls && !options.password) return options;
  throw new LockUsageError(`${option} must be 'host:port'. Give TLS as sentinelTLS, and the password as sentinelPassword`);
}
