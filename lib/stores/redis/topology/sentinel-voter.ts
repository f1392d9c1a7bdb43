import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { SENTINEL_SURVEY } from '../../../core/store/timing.js';
import { majorityTime } from '../../roster/majority.js';
import type { Target } from '../connection/dial.js';
import { readInfo } from '../connection/info.js';
import { Link } from '../connection/link.js';
import { nameOf, throughNat, type Address } from './topology.js';

/** One Sentinel's view of the primary. */
export interface Vote {
  /** Tells one Sentinel under two addresses from two Sentinels. */
  readonly voter: string;
  readonly askedAt: number;
  readonly primary: Address;
  /** When it last heard from a majority of the Sentinels, who would have told it of a failover. */
  readonly backedAt: number;
}

/** What one Sentinel knows of the group. It changes seldom. */
export interface Survey {
  readonly askedAt: number;
  readonly replicas: number;
  /** The other Sentinels, dead or alive. */
  readonly peers: readonly Address[];
  readonly backedAt: number;
}

/** Asks one Sentinel. */
export class SentinelVoter {
  readonly link: Link;
  vote: Vote | undefined;
  survey: Survey | undefined;
  private id = '';
  private asking = false;

  constructor(
    address: Address,
    private readonly options: Target,
    private readonly onVote: () => void,
  ) {
    const { sentinelUsername: username, sentinelPassword: password, sentinelTLS: tls, family } = options;
    // A password that reaches the primary over TLS must not reach a Sentinel in plain text.
    const login = password || (options.tls && !tls) ? undefined : options.login;
    this.link = new Link({
      target: () => ({ family, ...address, username, password, tls, login, loginOnDemand: login !== undefined }),
      greet: async (socket) => {
        this.id = (await readInfo(socket)).get('run_id') ?? nameOf(address);
        await this.ask(socket, true);
      },
    });
  }

  poll(survey: boolean): void {
    const socket = this.link.client;
    if (!socket || this.asking) return;
    this.asking = true;
    this.link
      .request(() => this.ask(socket, survey || now() > this.survey!.askedAt + SENTINEL_SURVEY))
      .catch((error: Error) => this.link.client === socket && this.link.drop(error))
      .finally(() => (this.asking = false));
  }

  private async ask(socket: Redis, surveys: boolean): Promise<void> {
    const askedAt = now();
    // The address comes last, so that it reflects whatever the peers have said.
    const [survey, [host, port]] = await Promise.all([
      surveys ? this.readSurvey(socket, askedAt) : this.survey!,
      this.call<[string, string] | null>(socket, 'get-master-addr-by-name').then((address) => address ?? []),
    ]);
    if (!host) throw new Error('No such master with that name');
    if (askedAt < (this.vote?.askedAt ?? -Infinity)) return;
    const primary = throughNat({ host, port: Number(port) }, this.options.natMap);
    this.survey = survey;
    this.vote = { voter: this.id, askedAt, primary, backedAt: survey.backedAt };
    this.onVote();
  }

  private async readSurvey(socket: Redis, askedAt: number): Promise<Survey> {
    const [state, peers] = await Promise.all([this.call<string[]>(socket, 'master'), this.call<string[][]>(socket, 'sentinels')]);
    const heardAt = peers
      .filter((peer) => !/disconnected|s_down/.test(field(peer, 'flags')))
      .map((peer) => askedAt - Number(field(peer, 'last-ok-ping-reply')));
    return {
      askedAt,
      replicas: Number(field(state, 'num-slaves')),
      peers: peers.map((peer) => throughNat({ host: field(peer, 'ip'), port: Number(field(peer, 'port')) }, this.options.natMap)),
      backedAt: majorityTime([askedAt, ...heardAt], peers.length + 1),
    };
  }

  private call<T>(socket: Redis, command: string): Promise<T> {
    return socket.call('sentinel', command, this.options.name!) as Promise<T>;
  }
}

function field(pairs: readonly string[], name: string): string {
  return pairs[pairs.findIndex((item, index) => index % 2 === 0 && item === name) + 1]!;
}
