import type { Cluster } from 'ioredis';
import { toMilliseconds, type Duration } from '../core/api/duration.js';
import { LockUsageError } from '../core/api/errors.js';
import type { LockStore } from '../core/store/lock-store.js';
import { invalidValue } from '../core/api/invalid-value.js';
import { LEAST_TIMEOUT } from '../core/store/timing.js';
import { duplicateIn, QuorumConnection } from './quorum/quorum-connection.js';
import type { ClusterSource } from './redis/connection/cluster-nodes.js';
import { CredentialsProvider, type Credentials } from './redis/connection/credentials.js';
import { toClusterDeployment, toDeployment, type RedisSource } from './redis/connection/settings.js';
import { toList } from './redis/connection/url.js';
import { RedisConnection, type RedisSettings } from './redis/redis-connection.js';

/** Where locks live. Exactly one of `redis`, `cluster`, `quorum` and `store` is required. */
export interface StoreOptions {
  /** A `redis://` or `rediss://` URL, ioredis options (Sentinel included), or a client, which only lends its settings. */
  readonly redis?: RedisSource;
  /** A Redis Cluster: `nodes`, with ioredis's Cluster options. */
  readonly cluster?: ClusterSource | Cluster;
  /** Three or more independent primaries, each as for `redis`, or their URLs with commas: Redlock. */
  readonly quorum?: string | readonly RedisSource[];
  /** For tests: `new InMemoryLockStore()`. */
  readonly store?: LockStore;
  /** Lock `k` lives in the Redis key `prefix + k`. Default: `'lock:'`. */
  readonly prefix?: string;
  /**
   * How long an instance trusts its locks with no confirmed contact, and so the longest pause after Redis loses data.
   * Default: 10 s, and while the instance holds a lock with a longer `ttl`, that `ttl`, up to 60 s.
   */
  readonly heartbeatTimeout?: Duration;
  /** Gives the current password or token. It is asked for each new connection, which can be every 1.5 s, so cache a remote call. */
  readonly credentials?: () => Credentials | PromiseLike<Credentials>;
  /** Accepts a server that can evict any key. Locks are then not exclusive. Default: `false`. */
  readonly allowEviction?: boolean;
}

const CHOICES = ['redis', 'cluster', 'quorum', 'store'] as const;

/** Checks the options and opens no connection. */
export function createStore(options: StoreOptions): LockStore {
  const { redis, cluster, quorum, store, credentials } = options;
  const prefix = options.prefix ?? 'lock:';
  const given = CHOICES.filter((name) => options[name] != null);
  if (given.length !== 1) {
    const found = given.length === 0 ? 'none is set' : `${given.join(' and ')} are set`;
    throw new LockUsageError(`Exactly one of the options ${CHOICES.join(', ')} is required, but ${found}`);
  }
  if (typeof prefix !== 'string' || !prefix.isWellFormed()) throw invalidValue('prefix', prefix, 'a well-formed string');
  // The value is not shown, since it may be the password itself.
  if (credentials !== undefined && typeof credentials !== 'function') {
    throw new LockUsageError('credentials must be a function that returns { username, password }. A fixed password goes in the URL');
  }

  const settings = toSettings(prefix, options);
  const login = credentials && new CredentialsProvider(credentials);

  if (store != null) {
    if (typeof store.connect === 'function' && !('duplicate' in store)) return store;
    throw new LockUsageError('store must be new InMemoryLockStore(), from nestjs-redis-lock/testing');
  }
  if (quorum != null) {
    // A blank in an array is refused: dropping it would give this instance another majority than the others have.
    const sources = typeof quorum === 'string' ? toList<never>(quorum) : quorum;
    if (!Array.isArray(sources) || sources.length < 3) throw new LockUsageError('quorum must list three or more primaries');
    const members = sources.map((source, index) => toDeployment(source, `quorum[${index}]`, login));
    const duplicate = duplicateIn(members.map(({ name }) => [name]));
    if (duplicate) throw duplicate;
    return { connect: (client) => new QuorumConnection(members, settings, client) };
  }
  const deployment = cluster != null ? toClusterDeployment(cluster, 'cluster', login) : toDeployment(redis!, 'redis', login);
  // With empty braces, Redis hashes the whole of each key, and the roster's keys would not share a slot.
  if (deployment.clustered && /^[^{]*\{\}/.test(deployment.keyPrefix + prefix)) {
    throw invalidValue('On a Cluster, prefix', prefix, 'free of the empty hash tag {}');
  }
  return { connect: (client) => new RedisConnection(deployment, settings, client) };
}

function toSettings(prefix: string, { heartbeatTimeout, allowEviction = false }: StoreOptions): RedisSettings {
  const allowed = String(allowEviction).trim().toLowerCase();
  if (allowed !== 'true' && allowed !== 'false') throw invalidValue('allowEviction', allowEviction, 'true or false');
  const timeout = heartbeatTimeout === undefined ? undefined : toMilliseconds('heartbeatTimeout', heartbeatTimeout, LEAST_TIMEOUT);
  return { prefix, heartbeatTimeout: timeout, allowEviction: allowed === 'true' };
}
