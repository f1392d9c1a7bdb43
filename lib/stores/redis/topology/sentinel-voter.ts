import type { Redis, RedisOptions } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { Link } from '../connection/link.js';
import { readInfo } from '../server-report.js';
import { nameOf, throughNat, type Address } from './topology.js';

/** Sentinels can change their addresses while their number stays the same. */
const PEERS_TTL = 3000;

/** One Sentinel's view of the primary. */
export interface Vote {
  /** Tells one Sentinel under two addresses from two Sentinels. */
  readonly voter: string;
  readonly askedAt: number;
  readonly primary: Address;
  readonly epoch: number;
  readonly replicas: number;
  readonly sentinels: number;
  /** Whether it reaches a majority of the Sentinels itself. */
  readonly quorate: boolean;
}

/** Asks one Sentinel. */
export class SentinelVoter {
  readonly link: Link;
  vote: Vote | undefined;
  /** The other Sentinels that it knows. */
  peers: readonly Address[] = [];
  private peersAt = -Infinity;
  private id = '';
  private asking = false;

  constructor(
    address: Address,
    private readonly options: RedisOptions,
    private readonly onVote: () => void,
  ) {
    const { sentinelUsername: username, sentinelPassword: password, sentinelTLS: tls, family } = options;
    this.link = new Link({
      target: () => ({ family, ...address, username, password, tls }),
      greet: async (socket) => {
        this.id = (await readInfo(socket)).get('run_id') ?? nameOf(address);
        await this.ask(socket);
      },
    });
  }

  poll(): void {
    const socket = this.link.client;
    if (!socket || this.asking) return;
    this.asking = true;
    this.link
      .request(() => this.ask(socket))
      .catch((error: Error) => this.link.client === socket && this.link.drop(error))
      .finally(() => (this.asking = false));
  }

  private async ask(socket: Redis): Promise<void> {
    const { name, natMap } = this.options;
    const sentinel = <T>(command: string): Promise<T> => socket.call('sentinel', command, name!) as Promise<T>;
    const askedAt = now();
    // During a failover, the first of these names the new primary sooner than the second.
    const [address, state, quorate] = await Promise.all([
      sentinel<[string, string]>('get-master-addr-by-name'),
      sentinel<string[]>('master'),
      sentinel('ckquorum').then(Boolean, () => false),
    ]);
    const others = Number(field(state, 'num-other-sentinels'));
    if (askedAt > this.peersAt + PEERS_TTL || others !== this.peers.length) {
      this.peersAt = askedAt;
      const peers = await sentinel<string[][]>('sentinels');
      this.peers = peers.map((peer) =>
        throughNat({ host: field(peer, 'ip'), port: Number(field(peer, 'port')) }, natMap),
      );
    }
    this.vote = {
      voter: this.id,
      askedAt,
      primary: throughNat({ host: address[0], port: Number(address[1]) }, natMap),
      epoch: Number(field(state, 'config-epoch')),
      replicas: Number(field(state, 'num-slaves')),
      sentinels: others + 1,
      quorate,
    };
    this.onVote();
  }
}

function field(pairs: readonly string[], name: string): string {
  return pairs[pairs.findIndex((item, index) => index % 2 === 0 && item === name) + 1]!;
}
