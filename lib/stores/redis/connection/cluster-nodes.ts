import { lookup } from 'node:dns';
import { isIP } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import type { ClusterNode, ClusterOptions, RedisOptions } from 'ioredis';
import { LockUsageError } from '../../../core/api/errors.js';
import { nameOf, type Address } from '../topology/topology.js';
import type { Login } from './credentials.js';
import type { Target } from './dial.js';
import { addressOf, withoutBlanks } from './options.js';
import { parseUrl, toList } from './url.js';

export interface ClusterSource extends ClusterOptions {
  /** Some of the nodes, as an array or with commas: `'host:port'`, a URL, or `{ host, port }`. The rest are discovered. */
  readonly nodes: string | readonly ClusterNode[];
}

interface Seed {
  readonly address: Address;
  /** What the node's own URL or object says. */
  readonly own: RedisOptions;
  /** Whether its URL asks for TLS. */
  readonly secure: boolean;
}

/**
 * How to connect to each node of a Cluster. As in ioredis, a node's own settings come before `redisOptions`. What
 * both leave open is taken from the nodes that are listed, so that one `rediss://` URL keeps all of them on TLS.
 */
export class ClusterNodes {
  readonly #seeds: readonly Seed[];
  readonly #source: () => ClusterSource;

  /** `source` is read again for each connection, since a borrowed client's password may change. */
  constructor(
    source: () => ClusterSource,
    private readonly option: string,
    private readonly login: Login | 'borrowed' | undefined,
  ) {
    if (source().useSRVRecords) throw new LockUsageError(`${option} does not support useSRVRecords. List the nodes`);
    this.#source = source;
    this.#seeds = this.readSeeds();
  }

  get addresses(): Address[] {
    return this.#seeds.map(({ address }) => address);
  }

  targetAt(address: Address): Target {
    return { ...address, natMap: this.#source().natMap, locate: () => this.locate(address) };
  }

  private async locate(address: Address): Promise<Target> {
    const { natMap, dnsLookup } = this.#source();
    const listed = this.#seeds.findIndex((seed) => nameOf(seed.address) === nameOf(address));
    const index = listed >= 0 ? listed : await this.findByIp(address);
    const login = this.login === 'borrowed' ? { current: async () => this.settings(this.readSeeds(), index) } : this.login;
    const target = { ...this.settings(this.#seeds, index), ...address, natMap, login, db: 0, path: undefined };
    // ioredis's default is Node's own lookup, which connecting does anyway.
    if (listed < 0 || !dnsLookup || dnsLookup === lookup || isIP(address.host)) return target;
    const host = await this.resolve(address.host);
    // The certificate is still checked against the name.
    return { ...target, host, tls: target.tls && Object.assign({ servername: address.host }, target.tls) };
  }

  private settings(seeds: readonly Seed[], index: number): RedisOptions {
    const shared = withoutBlanks(this.#source().redisOptions);
    const own = seeds[index]?.own;
    const { username, password } = seeds.find((seed) => seed.own.password)?.own ?? {};
    const listedTls = seeds.find((seed) => seed.own.tls)?.own.tls ?? (seeds.some(({ secure }) => secure) ? {} : undefined);
    return { username, password, ...shared, ...own, tls: own?.tls || shared.tls || listedTls };
  }

  /** A Cluster names its nodes by IP address, so one that is listed by name, with settings of its own, is looked up. */
  private async findByIp({ host, port }: Address): Promise<number> {
    const seeds = this.#seeds;
    for (const [index, { address }] of seeds.entries()) {
      if (address.port !== port || isIP(address.host) || isDeepStrictEqual(this.settings(seeds, index), this.settings(seeds, -1))) continue;
      if (host === (await this.resolve(address.host).catch(() => undefined))) return index;
    }
    return -1;
  }

  private resolve(host: string): Promise<string> {
    const dnsLookup: NonNullable<ClusterOptions['dnsLookup']> = this.#source().dnsLookup ?? lookup;
    return new Promise((resolve, reject) => dnsLookup(host, (error, address) => (error ? reject(error) : resolve(address))));
  }

  private readSeeds(): Seed[] {
    const each = `Each of ${this.option}.nodes`;
    const seeds = toList(this.#source().nodes).map((node): Seed => {
      if (typeof node === 'object' || node === undefined) {
        const { host: _host, port: _port, ...own } = withoutBlanks<RedisOptions>(node);
        return { address: addressOf(node, each), own, secure: false };
      }
      const { username, password, family, tls, ...rest } = parseUrl(node, each);
      return { address: addressOf(rest, each), own: withoutBlanks({ username, password, family: family || undefined }), secure: Boolean(tls) };
    });
    if (seeds.length === 0) throw new LockUsageError(`${this.option} must be { nodes: ['host:port', ...] }, with at least one node`);
    return seeds;
  }
}
