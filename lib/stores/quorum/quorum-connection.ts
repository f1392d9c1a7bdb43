import { setTimeout as sleep } from 'node:timers/promises';
import { LockUsageError } from '../../core/api/errors.js';
import type {
  AcquireRequest,
  AcquireAnswer,
  Claim,
  KeyState,
  LeaseAnswer,
  StoreClient,
  StoreConnection,
} from '../../core/store/lock-store.js';
import type { Deployment } from '../redis/connection/settings.js';
import { RedisConnection } from '../redis/redis-connection.js';
import { holdBallot } from './ballot.js';
import { fromMajority } from './majority.js';
import { released, renewOnAll } from './renewal.js';
import { majorityOf, STRAGGLER_TIME, Tally } from './tally.js';

/** How often a bid that does not wait is repeated after a split vote, so that one of the rivals wins. */
const RUNOFFS = 5;

/** At boot, the nodes beyond a majority get this long to show a wrong password or policy. */
const BOOT_STRAGGLER_TIME = 500;

const NO_SEMAPHORE =
  'cannot have a `limit` on a quorum: majorities could admit too many holders. Use `redis` or `cluster`';

/** Redlock: a lock is held when a majority of independent primaries say so. */
export class QuorumConnection implements StoreConnection {
  private readonly nodes: readonly RedisConnection[];
  private fault: LockUsageError | undefined;

  constructor(members: readonly Deployment[], prefix: string, client: StoreClient) {
    const warned = new Set<string>();
    // A node calls `wakeAll` whenever it has met a server, which is when a second name for one can come to light.
    const watchful: StoreClient = Object.assign(Object.create(client) as StoreClient, {
      wake: (key: string, id: number) => client.wake(key, id),
      wakeAll: () => {
        this.fault = duplicateIn(this.nodes.map(({ runIds }) => runIds));
        client.wakeAll();
      },
    });
    this.nodes = members.map((member) => new RedisConnection(member, prefix, watchful, warned));
  }

  async ready(): Promise<void> {
    let fault: unknown;
    const booting = this.nodes.map((node) => node.ready().catch((error: unknown) => void (fault ??= error)));
    await fromMajority(booting, BOOT_STRAGGLER_TIME);
    if (fault ?? this.fault) throw fault ?? this.fault;
  }

  acquire(bid: AcquireRequest, done: (answer: AcquireAnswer) => void, runoffs = RUNOFFS): void {
    if (typeof bid.kind === 'number') return process.nextTick(done, { status: 'refused', reason: NO_SEMAPHORE });
    if (this.fault) return process.nextTick(done, { status: 'failed', error: this.fault, sent: false });
    holdBallot(this.nodes, bid, (answer) => {
      if (answer.status !== 'busy' || bid.queue) return done(answer);
      if (answer.holder === '' && runoffs > 0) {
        return void sleep(1 + 3 * Math.random()).then(() => this.acquire(bid, done, runoffs - 1));
      }
      done({ ...answer, queued: true });
    });
  }

  renew(claim: Claim, ms: number, done: (answer: LeaseAnswer) => void): void {
    renewOnAll(this.nodes, claim, ms, done);
  }

  release(claim: Claim, linger: number, done: (answer: LeaseAnswer) => void): void {
    released.add(claim);
    const tally = new Tally<LeaseAnswer>(this.nodes.length, done);
    const receive = (index: number, answer: LeaseAnswer): void => {
      tally.answers[index] = answer;
      const gone = tally.count('gone');
      if (gone >= tally.majority) tally.settle({ status: 'gone' });
      else if (gone + tally.count('ok') >= tally.majority) tally.settle({ status: 'ok' });
      else if (tally.count('failed') > tally.size - tally.majority) tally.settle(tally.failure());
    };
    this.nodes.forEach((node, index) => node.release(claim, linger, (answer) => receive(index, answer)));
  }

  doubt(): undefined {}

  async inspect(key: string, revoke: readonly string[]): Promise<KeyState> {
    const states = await fromMajority(
      this.nodes.map((node) => node.inspect(key, revoke)),
      STRAGGLER_TIME,
    );
    // A holder is whoever could have a majority, were every silent node on its side.
    const needed = majorityOf(this.nodes.length) - (this.nodes.length - states.length);
    const sightings = new Map<string, KeyState['holders'][number][]>();
    for (const holder of states.flatMap(({ holders }) => holders)) {
      sightings.set(holder.name, [...(sightings.get(holder.name) ?? []), holder]);
    }
    const holders = [...sightings.values()].flatMap((seen) =>
      seen.toSorted((a, b) => b.token - a.token).slice(0, seen.length >= needed ? 1 : 0),
    );
    const waiters = states
      .flatMap((state) => state.waiters)
      .filter((name) => !holders.some((one) => one.name === name));
    return { holders, waiters, foreign: states.filter(({ foreign }) => foreign).length >= needed };
  }

  async check(): Promise<void> {
    if (this.fault) throw this.fault;
    await fromMajority(
      this.nodes.map((node) => node.check()),
      0,
    );
  }

  close(): void {
    for (const node of this.nodes) node.close();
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
