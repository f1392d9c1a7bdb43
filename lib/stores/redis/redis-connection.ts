import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../core/runtime/clock.js';
import { LockUsageError } from '../../core/api/errors.js';
import type {
  AcquireRequest,
  AcquireAnswer,
  Claim,
  KeyState,
  LeaseAnswer,
  LockLogger,
  StoreClient,
  StoreConnection,
} from '../../core/store/lock-store.js';
import type { Deployment } from './connection/settings.js';
import { LossMarker } from './guards/loss-marker.js';
import { ignore, NO_CLAIM, Operation, Verb, type StateAnswer } from './protocol/operation.js';
import { Primary, type PrimaryContext } from './primary.js';
import { TransientError, sanitized } from './connection/redis-error.js';
import type { Topology } from './topology/topology.js';
import { WakeUps } from './connection/wake-ups.js';

const BOOT_TIMEOUT = 3000;

/** One client's locks on one Redis: a single primary, a Sentinel group or a Cluster. */
export class RedisConnection implements StoreConnection {
  private readonly prefix: string;
  private readonly logger: LockLogger;
  private readonly topology: Topology;
  private readonly wakeUps: WakeUps;
  private readonly closed = new AbortController();

  constructor(deployment: Deployment, prefix: string, client: StoreClient, warned = new Set<string>()) {
    const { clustered } = deployment;
    this.prefix = deployment.keyPrefix + prefix;
    this.logger = client.logger;
    const context: PrimaryContext = {
      client,
      clustered,
      prefix: this.prefix,
      clientName: client.name,
      channels: this.prefix,
      marker: new LossMarker(this, client, this.closed.signal),
      redirect: clustered ? (operation, error) => this.topology.redirect?.(operation, error) : undefined,
      warnOnce: (message) => void (warned.has(message) || (warned.add(message) && client.logger.warn(message))),
    };
    this.topology = deployment.open({
      openPrimary: (place) => new Primary(place, context),
      serverMoved: () => this.wakeUps.move(),
    });
    this.wakeUps = new WakeUps(() => this.topology.anyServer(), context);
  }

  /** The servers' own identities, as far as they are known. */
  get runIds(): string[] {
    return this.topology.primaries.flatMap(({ guards }) => guards.runId ?? []);
  }

  async ready(): Promise<void> {
    for (const deadline = now() + BOOT_TIMEOUT; !this.closed.signal.aborted; await sleep(5)) {
      const problems = this.problems();
      const fault = problems.find((problem) => problem instanceof LockUsageError);
      if (fault) throw fault;
      const pending = problems[0] ? problems.some((problem) => problem instanceof TransientError) : this.wakeUps.starting;
      if (pending && now() < deadline) continue;
      if (problems[0]) this.logger.warn(`Starting while Redis is unavailable: ${problems[0].message}`);
      return;
    }
  }

  /** A quorum gives each bid a `rank`, the same on every node. */
  acquire(bid: AcquireRequest, done: (answer: AcquireAnswer) => void, rank = 0): void {
    const operation = new Operation(Verb.acquire, this.prefix + bid.key, bid, Math.max(bid.ttl, bid.minHold), done);
    operation.lease = Math.max(bid.ttl, bid.rivalLease);
    operation.flag = bid.queue || rank > 0;
    operation.rank = rank;
    this.submit(operation);
  }

  renew(claim: Claim, ms: number, done: (answer: LeaseAnswer) => void): void {
    this.submit(new Operation(Verb.renew, this.prefix + claim.key, claim, ms, done));
  }

  /** As `renew`, but takes the key if the server does not know the claim and nobody is in the way. */
  assert(claim: Claim, ms: number, done: (answer: LeaseAnswer) => void): void {
    this.submit(Object.assign(new Operation(Verb.renew, this.prefix + claim.key, claim, ms, done), { flag: true }));
  }

  release(claim: Claim, linger: number, done: (answer: LeaseAnswer) => void): void {
    const operation = new Operation(Verb.release, this.prefix + claim.key, claim, linger, done);
    // The server knows the first token. Leaving it out keeps the common release short.
    if (claim.token === claim.firstToken) operation.token = 0;
    this.submit(operation);
  }

  /** Turns the grant with this claim's token back into a place in the queue. */
  yield(claim: Claim, rank: number): void {
    this.submit(Object.assign(new Operation(Verb.yield, this.prefix + claim.key, claim, 0, ignore), { rank }));
  }

  doubt(): undefined {}

  async inspect(key: string, revoke: readonly string[]): Promise<KeyState> {
    for (const id of revoke) {
      this.submit(Object.assign(new Operation(Verb.revoke, this.prefix + key, NO_CLAIM, 0, ignore), { id }));
    }
    const answer = await new Promise<StateAnswer>((done) => {
      this.submit(new Operation(Verb.inspect, this.prefix + key, NO_CLAIM, 0, done));
    });
    if (answer.status === 'failed') throw answer.error;
    return answer;
  }

  async check(): Promise<void> {
    const [problem] = this.problems();
    if (problem) throw problem;
    await Promise.all(this.topology.primaries.map(({ link }) => link.request((socket) => socket.ping()))).catch(
      (error: Error) => Promise.reject(sanitized(error)),
    );
  }

  close(): void {
    this.closed.abort();
    this.wakeUps.close();
    this.topology.close();
  }

  private problems(): Error[] {
    const route = this.topology.route(this.prefix);
    return route instanceof Error ? [route] : this.topology.primaries.flatMap((primary) => primary.problem() ?? []);
  }

  private submit(operation: Operation): void {
    const route = this.topology.route(operation.key);
    if (route instanceof Error) process.nextTick(() => operation.fail(route, false));
    else route.submit(operation);
  }
}
