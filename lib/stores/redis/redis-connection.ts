import { now } from '../../core/runtime/clock.js';
import { isInUse } from '../../core/store/lock-store.js';
import type {
  AcquireAnswer,
  AcquireRequest,
  Claim,
  KeyState,
  LeaseAnswer,
  ListedKey,
  StoreClient,
  StoreConnection,
  TakeOverAnswer,
} from '../../core/store/lock-store.js';
import type { Deployment } from './connection/settings.js';
import { WakeUps } from './connection/wake-ups.js';
import { Health } from './health.js';
import { scanKeys } from './key-scan.js';
import { Primary, type PrimaryContext } from './primary.js';
import { Acquisition } from './protocol/acquisition.js';
import { Assert, Place, Verb } from './protocol/codes.js';
import { ignore, NO_CLAIM, Operation, type StateAnswer } from './protocol/operation.js';
import { Holds } from './recovery/holds.js';
import type { Topology } from './topology/topology.js';

/** The module's options that every Redis of a store shares. */
export interface RedisSettings {
  readonly prefix: string;
  readonly heartbeatTimeout: number | undefined;
  readonly allowEviction: boolean;
}

/** What a quorum shares with each of its nodes. */
export interface QuorumSeat {
  readonly warned: Set<string>;
  /** The node has stopped granting. */
  paused(): void;
}

/** One client's locks on one Redis: a single primary, a Sentinel group or a Cluster. */
export class RedisConnection implements StoreConnection {
  private readonly prefix: string;
  private readonly topology: Topology;
  private readonly holds: Holds;
  private readonly wakeUps: WakeUps;
  private readonly health: Health;
  private readonly closed = new AbortController();
  /** Until then every primary is trusted. */
  private trustedUntil = -Infinity;
  private granting = false;

  constructor(
    deployment: Deployment,
    settings: RedisSettings,
    private readonly client: StoreClient,
    private readonly quorum?: QuorumSeat,
  ) {
    const warned = quorum?.warned ?? new Set<string>();
    const prefix = (this.prefix = deployment.keyPrefix + settings.prefix);
    const holds = (this.holds = new Holds(client, prefix, () => this.topology));
    const context: PrimaryContext = {
      ...settings,
      client,
      holds,
      prefix,
      clientName: client.name,
      redirect: deployment.clustered ? (operation, error) => this.topology.redirect!(operation, error) : undefined,
      warnOnce: (message) => void (warned.has(message) || (warned.add(message) && client.logger.warn(message))),
      changed: () => this.reviewTrust(),
      moved: () => this.wakeUps.move(),
    };
    this.topology = deployment.open({ prefix, openPrimary: (place) => new Primary(place, context), rerouted: context.changed });
    this.health = new Health(this.topology, prefix, this.closed.signal);
    this.wakeUps = new WakeUps({
      ...context,
      target: () => this.topology.anyServer(),
      wake: (key, id) => void (client.wake(key, id) || holds.disown(key, id)),
      hint: (home) => this.hint(home),
    });
  }

  /** The servers' own identities, as far as they are known. */
  get runIds(): string[] {
    return this.topology.primaries.flatMap(({ member }) => member.state.server || []);
  }

  ready(): Promise<void> {
    return this.health.boot(this.client.logger, () => this.wakeUps.starting);
  }

  check(): Promise<void> {
    return this.health.check();
  }

  acquire(request: AcquireRequest, done: (answer: AcquireAnswer) => void): void {
    const key = this.prefix + request.key;
    const route = this.topology.route(key);
    if (route instanceof Error) process.nextTick(done, { status: 'failed', error: route, sent: false });
    else route.submit(new Acquisition(key, request, route, done));
  }

  /** A quorum's acquire. It keeps a place in the queue by its `rank`, which is the same on every node. */
  bid(request: AcquireRequest, rank: number, done: (answer: AcquireAnswer) => void): void {
    const operation = new Operation(Verb.acquire, this.prefix + request.key, request, request.leaseMs, done);
    operation.flag = Place.wanted;
    operation.rank = rank;
    this.submit(operation);
  }

  renew(claim: Claim, ms: number, done: (answer: LeaseAnswer) => void): void {
    this.submit(new Operation(Verb.renew, this.prefix + claim.key, claim, ms, done));
  }

  /** As `renew`, but takes the key if the server does not know the claim and nobody is in the way. */
  assert(claim: Claim, ms: number, done: (answer: LeaseAnswer) => void): void {
    this.submit(Object.assign(new Operation(Verb.renew, this.prefix + claim.key, claim, ms, done), { flag: Assert.ifFree }));
  }

  release(claim: Claim, linger: number, done: (answer: LeaseAnswer) => void): void {
    const operation = new Operation(Verb.release, this.prefix + claim.key, claim, linger, done);
    // The server that issued the first token knows it. Leaving it out keeps the common release short.
    if (claim.token === claim.firstToken && !this.quorum) operation.token = 0;
    this.holds.released(claim, linger);
    this.submit(operation);
  }

  handOver(claim: Claim, ticket: string, ms: number, done: (answer: LeaseAnswer) => void): void {
    this.holds.released(claim, 0);
    this.submit(Object.assign(new Operation(Verb.handOver, this.prefix + claim.key, claim, ms, done), { ticket }));
  }

  takeOver(claim: Claim, ticket: string, ms: number, done: (answer: TakeOverAnswer) => void): void {
    this.submit(Object.assign(new Operation(Verb.takeOver, this.prefix + claim.key, claim, ms, done), { ticket }));
  }

  /** Turns the grant with this token back into a place in the queue. */
  yield(claim: Claim, token: number, rank: number): void {
    this.submit(Object.assign(new Operation(Verb.yield, this.prefix + claim.key, claim, 0, ignore), { token, rank }));
  }

  doubt(claim: Claim, time: number): Promise<void> | undefined {
    if (time < this.trustedUntil) return undefined;
    const route = this.topology.route(this.prefix + claim.key);
    if (route instanceof Error || route.member.trusts(time)) return undefined;
    const { member } = route;
    return new Promise((resolve) => {
      const look = (): void => (member.trusts(now()) || member.state.trust.lapsed ? resolve() : member.onChange(look));
      look();
    });
  }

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

  /** The lock keys that begin with this text, a few at a time. */
  keys(start: string): AsyncIterable<string[]> {
    return scanKeys(this.topology, this.prefix, start);
  }

  async *list(start: string): AsyncGenerator<ListedKey[]> {
    for await (const keys of this.keys(start)) {
      const states = await Promise.all(keys.map(async (key) => ({ key, ...(await this.inspect(key, [])) })));
      yield states.filter(isInUse);
    }
  }

  async close(): Promise<void> {
    this.closed.abort();
    this.wakeUps.close();
    this.holds.close();
    await this.topology.close();
  }

  private reviewTrust(): void {
    const members = this.topology.primaries.map(({ member }) => member);
    const wasGranting = this.granting;
    this.trustedUntil = Math.min(...members.map(({ state }) => state.trust.until));
    this.granting = now() < Math.min(...members.map(({ grantsUntil }) => grantsUntil));
    if (wasGranting && !this.granting) this.quorum?.paused();
  }

  private hint(home: string): void {
    const { primaries } = this.topology;
    const primary = primaries.find(({ roster }) => roster.home === home);
    if (primary) return primary.member.hint();
    this.topology.look();
    for (const { member } of primaries) member.hint();
  }

  private submit(operation: Operation): void {
    const route = this.topology.route(operation.key);
    if (route instanceof Error) process.nextTick(() => operation.fail(route));
    else route.submit(operation);
  }
}
