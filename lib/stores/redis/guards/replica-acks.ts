import { now } from '../../../core/runtime/clock.js';
import type { Link } from '../connection/link.js';
import { TransientError } from '../connection/redis-error.js';
import type { ServerReport } from '../server-report.js';

/** How long WAIT may block the connection. */
export const ACK_TIMEOUT = 250;
const LONGEST_PAUSE = 10_000;

/** Whoever decides on failovers: the Sentinels, or a Cluster's primaries. */
export interface Witness {
  /** How many replicas could be promoted. */
  readonly replicas: number;
  /** Whether a majority, asked after `since`, still takes this server for the primary. */
  vouches(since: number): Promise<boolean>;
}

/** What a batch's writes are good for. A renewal outlives a replica's death; a grant is taken back. */
export interface Confirmation {
  readonly grants?: Error;
  readonly renewals?: Error;
}

const CONFIRMED: Confirmation = {};

/**
 * Stops a deposed primary from promising leases. A write is safe when every replica that could be promoted has it,
 * since a promoted one acknowledges nothing. Short of that, the witness has to vouch for the primary.
 */
export class ReplicaAcks {
  /** Whether the server offers WAIT. */
  available = true;
  /** The replicas that keep up, and the most that ever did. */
  private live = 0;
  private peak = 0;
  private drop: { at: number; from: number } | undefined;
  private offset: number | undefined;
  private waiting: Promise<number> | undefined;
  private queued: Promise<number> | undefined;

  constructor(
    private readonly link: Link,
    private readonly witness: Witness | undefined,
  ) {}

  get needed(): boolean {
    return this.live > 0 || (this.witness !== undefined && this.peak + this.witness.replicas > 0);
  }

  /** When a replica fell silent, unless it has come back. */
  get droppedAt(): number | undefined {
    return this.drop?.at;
  }

  /** A replica that falls silent may be taking over, so grants pause while a failover could show itself. */
  pause(ttl: number, time: number): Error | undefined {
    if (!this.drop || time >= this.drop.at + Math.min(0.75 * ttl, LONGEST_PAUSE)) return undefined;
    return new TransientError('a replica does not acknowledge writes, so grants pause');
  }

  /** Forgets the replicas of another primary. */
  reset(): void {
    this.live = 0;
    this.drop = this.offset = undefined;
  }

  observe({ info }: ServerReport): void {
    if (!this.available) return;
    const { offset } = this;
    const online = [...info].filter(([name, value]) => /^slave\d+$/.test(name) && value.includes('state=online'));
    const keepingUp = online.filter(([, value]) =>
      offset === undefined ? /lag=[01]\b/.test(value) : Number(/offset=(\d+)/.exec(value)?.[1]) >= offset,
    );
    this.offset = Number(info.get('master_repl_offset') ?? 0);
    if (online.length < this.live) this.lower(online.length, now());
    this.live = Math.max(this.live, keepingUp.length);
    this.peak = Math.max(this.peak, this.live);
    if (this.drop && this.live >= this.drop.from) this.drop = undefined;
  }

  /** Call straight after writing a batch. Never rejects. */
  async confirm(sentAt: number): Promise<Confirmation> {
    const wanted = this.live;
    const acks = wanted > 0 ? await this.count().catch(() => -1) : 0;
    if (acks < 0) return both(new Error('the connection failed before the replicas had answered'));
    if (acks < this.live && acks < wanted) this.lower(acks, sentAt);
    const { witness } = this;
    if (witness && acks < Math.max(this.peak, witness.replicas) && !(await witness.vouches(sentAt))) {
      return both(new Error('a replica is missing, and no majority confirms that this server is still the primary'));
    }
    return acks < wanted ? { grants: new Error(`only ${acks} of ${wanted} replicas acknowledged it`) } : CONFIRMED;
  }

  private lower(live: number, at: number): void {
    this.drop = { at, from: this.live };
    this.live = live;
    this.offset = Infinity;
  }

  /** One WAIT at a time, shared by the batches behind it: each would block the connection for its own timeout. */
  private count(): Promise<number> {
    const { link } = this;
    const { client } = link;
    const wait = (): Promise<number> => {
      this.queued = undefined;
      // WAIT speaks only for the writes of its own socket.
      if (link.client !== client) return Promise.reject(link.error);
      const waiting = link.request((socket) => socket.wait(this.live, ACK_TIMEOUT));
      const clear = (): void => void (this.waiting === waiting && (this.waiting = undefined));
      waiting.then(clear, clear);
      return (this.waiting = waiting);
    };
    return this.queued ?? (this.waiting ? (this.queued = this.waiting.then(wait, wait)) : wait());
  }
}

function both(error: Error): Confirmation {
  return { grants: error, renewals: error };
}
