import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { LockUsageError } from '../../../core/api/errors.js';
import type { StoreClient } from '../../../core/store/lock-store.js';
import type { Link } from '../connection/link.js';
import { Verb, type Operation } from '../protocol/operation.js';
import { isDenied } from '../connection/redis-error.js';
import { askServer, type ServerReport } from '../server-report.js';
import { Eviction } from './eviction.js';
import { Grace } from './grace.js';
import type { LossMarker } from './loss-marker.js';
import { ReplicaAcks, type Witness } from './replica-acks.js';
import { ServerClock } from './server-clock.js';

export interface GuardContext {
  readonly client: StoreClient;
  readonly marker: LossMarker;
  readonly clustered: boolean;
  warnOnce(message: string): void;
}

const UNGUARDED = {
  INFO: 'exclusion after a restart, a failover or an allkeys eviction',
  WAIT: 'exclusion after a failover',
};

/** Watches one primary through its reports, and says when it cannot be trusted to grant. */
export class Guards {
  readonly grace: Grace;
  readonly acks: ReplicaAcks;
  readonly eviction = new Eviction();
  readonly clock = new ServerClock();
  runId: string | undefined;
  private hasInfo = true;

  constructor(
    link: Link,
    witness: Witness | undefined,
    closed: AbortSignal,
    private readonly context: GuardContext,
  ) {
    const { client, marker } = context;
    this.acks = new ReplicaAcks(link, witness);
    this.grace = new Grace(marker, closed, (loss) => {
      if (loss) client.logger.warn('Redis may have lost locks. Holders assert theirs, and grants pause for one ttl');
      client.wakeAll();
    });
  }

  refusal(operation: Operation, time: number): Error | undefined {
    return operation.verb === Verb.acquire ? this.pause(operation.lease, time) : undefined;
  }

  /** Why a lease of this length cannot be granted now, if so. */
  pause(lease: number, time: number): Error | undefined {
    return this.eviction.fault ?? this.grace.pause(lease, time) ?? this.acks.pause(lease, time);
  }

  /** For a Cluster slot that moves: its new owner lacks what the old one forgot, and has another clock. */
  inherit(from: Guards): void {
    this.grace.inherit(from.grace);
    this.clock.inherit(from.clock, this.context.client.longestLease);
  }

  /** Meets the server on a new socket. Rejects if it cannot serve locks. */
  async greet(socket: Redis, afterOutage: boolean): Promise<void> {
    const [report, wait] = await Promise.all([
      askServer(socket, true),
      socket.wait(0, 1).catch((error: Error) => error),
    ]);
    this.hasInfo = report.info.size > 0;
    this.acks.available = !(wait instanceof Error && isDenied(wait));
    this.observe(report, afterOutage);
    const denied = [...(this.runId ? [] : ['INFO' as const]), ...(this.acks.available ? [] : ['WAIT' as const])];
    if (!denied[0]) return;
    this.context.warnOnce(
      `Redis does not offer ${denied.join(' or ')}, so ${UNGUARDED[denied[0]]} rests on the server`,
    );
  }

  async probe(socket: Redis): Promise<void> {
    this.observe(await askServer(socket, this.hasInfo), false);
  }

  private observe(report: ServerReport, afterOutage: boolean): void {
    const { info } = report;
    if (info.get('cluster_enabled') === '1' && !this.context.clustered) {
      throw new LockUsageError('This server is a node of a Cluster. Use the `cluster` option');
    }
    if (info.get('role') === 'slave') throw new Error('the server is a replica, and locks need the primary');
    if (info.get('loading') === '1') throw new Error('the server is loading its data');

    if (info.get('run_id') !== this.runId) this.acks.reset();
    this.runId = info.get('run_id');
    const stepped = this.clock.observe(report);
    this.acks.observe(report);
    this.grace.observe(report, afterOutage);
    const change = this.eviction.observe(report);
    if (change === 'loss' || stepped) this.grace.lose(now());
    else if (change === 'rewrite') this.context.client.wakeAll();
  }
}
