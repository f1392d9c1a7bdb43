import { setTimeout as sleep } from 'node:timers/promises';
import { LockUsageError } from '../../core/api/errors.js';
import { ChurnMap } from '../../core/runtime/churn-map.js';
import { now } from '../../core/runtime/clock.js';
import type {
  AcquireAnswer,
  AcquireRequest,
  Claim,
  HeldClaim,
  KeyState,
  LeaseAnswer,
  ListedKey,
  StoreClient,
  StoreConnection,
  TakeOverAnswer,
} from '../../core/store/lock-store.js';
import { BOOT_STRAGGLER_TIME, REQUEST_TTL } from '../../core/store/timing.js';
import type { Deployment } from '../redis/connection/settings.js';
import { RedisConnection, type RedisSettings } from '../redis/redis-connection.js';
import { majorityOf } from '../roster/majority.js';
import { Backlog } from './backlog.js';
import { holdBallot, type Pace } from './ballot.js';
import { inspectOnAll, listOnAll } from './inspection.js';
import { Placement } from './placement.js';
import { renewOnAll } from './renewal.js';
import { takeOverOnAll } from './take-over.js';
import { fromMajority, Tally } from './tally.js';

/** How often a bid that does not wait is repeated after a split vote, so that one of the rivals wins. */
const RUNOFFS = 5;

const NO_SEMAPHORE =
  'cannot have a `limit` on a quorum: majorities could admit too many holders. Use `redis` or `cluster`';

/** Redlock: a lock is held when a majority of independent primaries say so. */
export class QuorumConnection implements StoreConnection {
  private readonly nodes: readonly RedisConnection[];
  private readonly backlogs: readonly Backlog[];
  /** By claim id, from the first bid to the release. */
  private readonly placements = new ChurnMap<number, Placement>();
  private readonly pace: Pace = { lagsUntil: 0 };
  private fault: LockUsageError | undefined;

  constructor(
    members: readonly Deployment[],
    settings: RedisSettings,
    private readonly client: StoreClient,
  ) {
    const warned = new Set<string>();
    this.backlogs = members.map((_, index) => new Backlog(() => this.nodes[index]!));
    this.nodes = members.map((member, index) => {
      const nodeClient: StoreClient = {
        name: client.name,
        logger: client.logger,
        wake: (key, id) => client.wake(key, id),
        wakeAll: () => this.resumed(index),
        held: () => this.heldOn(index),
      };
      return new RedisConnection(member, settings, nodeClient, { warned, paused: () => this.spreadHolds() });
    });
  }

  async ready(): Promise<void> {
    let fault: unknown;
    const booting = this.nodes.map((node) => node.ready().catch((error: unknown) => void (fault ??= error)));
    await fromMajority(booting, BOOT_STRAGGLER_TIME);
    // A node has shown its identity long before it grants, which may be too late for the boot.
    this.findDuplicate();
    if (fault ?? this.fault) throw fault ?? this.fault;
  }

  acquire(bid: AcquireRequest, done: (answer: AcquireAnswer) => void, runoffs = RUNOFFS): void {
    if (typeof bid.kind === 'number') return process.nextTick(done, { status: 'refused', reason: NO_SEMAPHORE });
    if (this.fault) return process.nextTick(done, { status: 'failed', error: this.fault, sent: false });
    const placement = this.place(bid);
    holdBallot(this.nodes, placement, this.pace, bid, (answer) => {
      // No release follows a bid that reached no node.
      if (answer.status === 'failed' && !answer.sent && !placement.touched.includes(true)) this.placements.delete(bid.id);
      if (answer.status !== 'busy') return done(answer);
      if (!bid.queue && answer.holder === '' && runoffs > 0) {
        return void sleep(1 + 3 * Math.random()).then(() => this.acquire(bid, done, runoffs - 1));
      }
      // Even in a cooldown a node may have kept a place, and only a release ends the placement.
      done({ ...answer, queued: true });
    });
  }

  renew(claim: Claim, ms: number, done: (answer: LeaseAnswer) => void): void {
    const placement = this.placements.get(claim.id);
    if (placement) renewOnAll(this.nodes, placement, claim, ms, done);
    else process.nextTick(done, { status: 'gone' });
  }

  release(claim: Claim, linger: number, done: (answer: LeaseAnswer) => void): void {
    const placement = this.placements.get(claim.id);
    this.placements.delete(claim.id);
    if (placement) placement.released = true;
    const tally = new Tally<LeaseAnswer>(this.nodes.length, done);
    const receive = (index: number, answer: LeaseAnswer): void => {
      if (answer.status === 'failed' && placement?.touched[index]) {
        const expiresAt = Math.max(placement.until[index]!, now() + claim.ttl) + REQUEST_TTL;
        this.backlogs[index]!.note(answer, { claim, keepUntil: now() + linger, expiresAt });
      }
      if (!tally.record(index, answer)) return;
      if (tally.carries('gone')) tally.settle({ status: 'gone' });
      else if (tally.carries('gone', 'ok')) tally.settle({ status: 'ok' });
    };
    this.nodes.forEach((node, index) => node.release(claim, linger, (answer) => receive(index, answer)));
  }

  handOver(claim: Claim, ticket: string, ms: number, done: (answer: LeaseAnswer) => void): void {
    const placement = this.place(claim);
    placement.released = true;
    const tally = new Tally<LeaseAnswer>(this.nodes.length, (outcome) => {
      // It clears the places in the queues, and the hold on a node that missed the hand-over.
      if (outcome.status === 'ok') this.release(claim, 0, () => undefined);
      done(outcome);
    });
    const receive = (index: number, answer: LeaseAnswer): void => {
      if (!tally.record(index, answer)) return;
      if (tally.carries('ok')) tally.settle({ status: 'ok' });
      else if (tally.carries('gone', 'revoked')) tally.settle({ status: 'gone' });
      else if (tally.count(undefined) === 0) tally.fail();
    };
    this.nodes.forEach((node, index) => node.handOver(claim, ticket, ms, (answer) => receive(index, answer)));
  }

  takeOver(claim: Claim, ticket: string, ms: number, done: (answer: TakeOverAnswer) => void): void {
    const placement = this.place(claim);
    takeOverOnAll(this.nodes, placement, claim, ticket, ms, (answer) => {
      if (answer.status === 'gone') this.release(claim, 0, () => undefined);
      if (answer.status === 'failed' && !answer.sent && !placement.touched.includes(true)) this.placements.delete(claim.id);
      done(answer);
    });
  }

  doubt(claim: Claim, time: number): Promise<void> | undefined {
    const until = this.placements.get(claim.id)?.until ?? [];
    let vouching = 0;
    let doubts: Promise<void>[] | undefined;
    for (let index = 0; index < until.length; index++) {
      if (until[index]! <= time) continue;
      const doubt = this.nodes[index]!.doubt(claim, time);
      if (doubt) (doubts ??= []).push(doubt);
      else vouching++;
    }
    if (!doubts || vouching >= majorityOf(until.length)) return undefined;
    return Promise.race(doubts).then(() => this.doubt(claim, now()));
  }

  inspect(key: string, revoke: readonly string[]): Promise<KeyState> {
    return inspectOnAll(this.nodes, key, revoke);
  }

  list(start: string): AsyncIterable<ListedKey[]> {
    return listOnAll(this.nodes, start);
  }

  async check(): Promise<void> {
    if (this.fault) throw this.fault;
    await fromMajority(
      this.nodes.map((node) => node.check()),
      0,
    );
  }

  async close(): Promise<void> {
    for (const backlog of this.backlogs) backlog.close();
    await Promise.all(this.nodes.map((node) => node.close()));
  }

  private place({ id }: Claim): Placement {
    const placement = this.placements.get(id) ?? new Placement(id, this.nodes.length);
    this.placements.set(id, placement);
    return placement;
  }

  /** What a node has to get back. A bid that is still being counted is not put back, so it cannot count on that node. */
  private heldOn(index: number): HeldClaim[] {
    const held = new Map(this.client.held().map((claim) => [claim.id, claim]));
    const time = now();
    return this.placements.values().flatMap((placement) => {
      const claim = held.get(placement.id);
      if (!claim) placement.until[index] = 0;
      return claim && placement.until[index]! > time ? [placement.share(claim, index)] : [];
    });
  }

  /** A node has met a server, which is when a second name for one can come to light. */
  private resumed(index: number): void {
    this.findDuplicate();
    this.backlogs[index]!.repeat();
    this.client.wakeAll();
  }

  private findDuplicate(): void {
    this.fault = duplicateIn(this.nodes.map(({ runIds }) => runIds));
  }

  /** A node has failed, so a hold that only some nodes have must reach the others before trust in that node ends. */
  private spreadHolds(): void {
    for (const { key, id, expiresAt } of this.client.held()) {
      if ((this.placements.get(id)?.count(expiresAt) ?? 0) < this.nodes.length) this.client.wake(key, id);
    }
  }
}

/** The error for one server that stands twice, given each member's identities. */
export function duplicateIn(members: readonly (readonly string[])[]): LockUsageError | undefined {
  for (const [second, names] of members.entries()) {
    const first = members.findIndex((others) => others.some((name) => names.includes(name)));
    if (first < 0 || first === second) continue;
    return new LockUsageError(
      `quorum[${first}] and quorum[${second}] are the same server, listed twice. List independent primaries`,
    );
  }
  return undefined;
}
