import { Redis, type Cluster, type ClusterNode, type ClusterOptions, type RedisOptions } from 'ioredis';
import { LockUsageError } from '../../../core/api/errors.js';
import { ClusterTopology } from '../topology/cluster.topology.js';
import { SentinelTopology } from '../topology/sentinel.topology.js';
import { SingleTopology } from '../topology/single.topology.js';
import { nameOf, type Address, type Topology, type TopologyHost } from '../topology/topology.js';

/** A URL, ioredis options (Sentinel included), or a client whose settings are borrowed. */
export type RedisSource = string | RedisOptions | Redis | Cluster;

export interface ClusterSource extends ClusterOptions {
  /** Some of the Cluster's nodes: `'host:port'`, a URL, or `{ host, port }`. The rest are discovered. */
  readonly nodes: readonly ClusterNode[];
}

/** One Redis, checked but not yet connected. */
export interface Deployment {
  /** Equal for two that are plainly the same server. */
  readonly name: string;
  readonly keyPrefix: string;
  readonly clustered: boolean;
  open(host: TopologyHost): Topology;
}

// No message here shows the value, which may hold a password.
export function toDeployment(source: RedisSource, option: string): Deployment {
  if (typeof source === 'object' && source !== null && 'duplicate' in source) {
    if (!source.isCluster) return fromOptions((source as Redis).options, option);
    const { options, startupNodes: nodes } = source as unknown as {
      options: ClusterOptions;
      startupNodes: ClusterNode[];
    };
    return toClusterDeployment({ ...options, nodes }, option);
  }
  if (typeof source === 'string') return fromOptions(parseUrl(source, option), option);
  if (typeof source !== 'object' || source === null || Array.isArray(source)) {
    throw new LockUsageError(`${option} must be a redis:// URL, ioredis options or an ioredis client`);
  }
  return fromOptions(source, option);
}

export function toClusterDeployment(source: ClusterSource, option: string): Deployment {
  if (!Array.isArray(source.nodes) || source.nodes.length === 0) {
    throw new LockUsageError(`${option} must be { nodes: ['host:port', ...] }, with at least one node`);
  }
  const nodes = source.nodes.map((node: ClusterNode): RedisOptions => {
    if (typeof node === 'object' && node !== null) return node;
    const text = typeof node === 'number' ? `127.0.0.1:${node}` : String(node ?? '').trim();
    return parseUrl(text.includes('://') ? text : `redis://${text}`, `Each of ${option}.nodes`);
  });
  const seeds = nodes.map((node) => addressOf(node, `Each of ${option}.nodes`));
  // What the first node's URL says of the password and TLS holds for the nodes that are discovered too.
  const { username, password, tls } = nodes[0]!;
  const options: RedisOptions = { username, password, tls, ...source.redisOptions, natMap: source.natMap };
  return {
    name: nameOf(seeds[0]!),
    keyPrefix: String(source.keyPrefix ?? options.keyPrefix ?? ''),
    clustered: true,
    open: (host) => new ClusterTopology(seeds, (address) => ({ ...options, ...address }), host),
  };
}

function fromOptions(given: RedisOptions, option: string): Deployment {
  const options = { ...given };
  const common = { keyPrefix: String(options.keyPrefix ?? ''), clustered: false };
  if (options.db != null && !/^\d+$/.test(String(options.db)))
    throw new LockUsageError(`${option} has a bad database number`);
  if (!options.sentinels) {
    const name = options.path ?? nameOf(addressOf(options, option));
    return { ...common, name, open: (host) => new SingleTopology(options, host) };
  }
  if (!options.name || !Array.isArray(options.sentinels) || options.sentinels.length === 0) {
    throw new LockUsageError(`${option} needs both sentinels: [{ host, port }, ...] and the primary's name`);
  }
  options.sentinels = options.sentinels.map((one) => ({
    ...one,
    ...addressOf(one, `Each of ${option}.sentinels`, 26_379),
  }));
  const name = `${options.name}@${nameOf(options.sentinels[0] as Address)}`;
  return { ...common, name, open: (host) => new SentinelTopology(options, host) };
}

/** A port alone means this machine. A host that is there but empty is a setting that failed to load. */
function addressOf(options: Pick<RedisOptions, 'host' | 'port'>, option: string, usualPort = 6379): Address {
  const host = options?.port !== undefined && !('host' in options) ? 'localhost' : options?.host;
  if (typeof host !== 'string' || host === '' || host.includes('/')) {
    throw new LockUsageError(`${option} needs a host name. A URL goes in place of the whole object`);
  }
  const port = Number(options.port ?? usualPort);
  if (!Number.isInteger(port) || port < 1 || port > 65_535)
    throw new LockUsageError(`${option} needs a port from 1 to 65535`);
  return { host, port };
}

function parseUrl(text: string, option: string): RedisOptions {
  const url = text.trim();
  try {
    if (/^rediss?:\/\//.test(url) && new URL(url).hostname) return new Redis(url, { lazyConnect: true }).options;
  } catch {
    // The parser's own error would repeat the URL.
  }
  throw new LockUsageError(`${option} must be a URL such as redis://host:6379, with any password percent-encoded`);
}
