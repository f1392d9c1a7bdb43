import { clearInterval, setInterval } from 'node:timers';
import type { RedisOptions } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { LockUsageError } from '../../../core/api/errors.js';
import { VOTE_TTL } from '../guards/grace.js';
import type { Witness } from '../guards/replica-acks.js';
import type { Primary } from '../primary.js';
import { TransientError } from '../connection/redis-error.js';
import { SentinelVoter, type Vote } from './sentinel-voter.js';
import { nameOf, type Address, type Topology, type TopologyHost } from './topology.js';

const POLL = VOTE_TTL / 2;

/**
 * Follows the primary that a majority of the Sentinels name. ioredis asks only one of them, and only when it
 * connects, so it can go on writing to a deposed primary.
 */
export class SentinelTopology implements Topology, Witness {
  readonly primaries: readonly [Primary];
  replicas = 0;
  private readonly voters = new Map<string, SentinelVoter>();
  private readonly seeds: readonly Address[];
  private readonly poller = setInterval(() => this.voters.forEach((voter) => voter.poll()), POLL).unref();
  private address: Address | undefined;
  private majority = 1;
  private reachedMajority = false;
  private closed = false;

  constructor(
    private readonly options: RedisOptions,
    private readonly host: TopologyHost,
  ) {
    this.primaries = [host.openPrimary({ target: () => this.anyServer(), witness: this })];
    this.seeds = options.sentinels!.map((seed) => ({ ...seed, host: seed.host!, port: Number(seed.port ?? 26_379) }));
    this.meet(this.seeds);
  }

  route(): Primary | Error {
    if (this.address) return this.primaries[0];
    const errors = [...this.voters.values()].map(({ link }) => link.error);
    const error = errors.find((one) => one instanceof TransientError) ?? errors.find((one) => one instanceof LockUsageError);
    return error ?? new Error(`no Sentinel answers: ${errors[0]!.message}`);
  }

  anyServer(): RedisOptions | undefined {
    const { options, address } = this;
    const tls = options.enableTLSForSentinelMode ? options.tls : undefined;
    return address && { ...options, ...address, tls, sentinels: undefined };
  }

  vouches(since: number): Promise<boolean> {
    return Promise.resolve(this.address !== undefined && this.elects(this.address, since));
  }

  close(): void {
    this.closed = true;
    clearInterval(this.poller);
    for (const { link } of this.voters.values()) link.close();
    this.primaries[0].close();
  }

  private votesSince(time: number): Vote[] {
    return [...this.voters.values()].flatMap(({ vote }) => (vote && vote.askedAt >= time - VOTE_TTL ? [vote] : []));
  }

  private elects(address: Address, time: number): boolean {
    const all = this.votesSince(time);
    const votes = all.filter(({ primary }) => nameOf(primary) === nameOf(address));
    const elected = new Set(votes.map(({ voter }) => voter)).size >= this.majority;
    this.reachedMajority ||= elected && this.majority > 1;
    // Where the network never lets this app see a majority, it takes the word of the Sentinels that do see one.
    return elected || (!this.reachedMajority && votes.length === all.length && votes.some(({ quorate }) => quorate));
  }

  private tally(): void {
    if (this.closed) return;
    const time = now() - POLL;
    const votes = this.votesSince(this.address ? time : -Infinity).toSorted((a, b) => b.epoch - a.epoch);
    if (!votes[0]) return;
    this.replicas = Math.max(...votes.map(({ replicas }) => replicas));
    this.majority = Math.floor(Math.max(...votes.map(({ sentinels }) => sentinels)) / 2) + 1;
    if (this.options.updateSentinels !== false) {
      this.meet([
        ...this.seeds,
        ...[...this.voters.values()].flatMap(({ vote, peers }) => (votes.includes(vote!) ? peers : [])),
      ]);
    }
    // The first address needs no majority: without one, a grant needs every replica's acknowledgement.
    this.address ??= votes[0].primary;
    const elected = votes.find(({ primary }) => this.elects(primary, time))?.primary;
    if (!elected || nameOf(elected) === nameOf(this.address)) return;
    this.address = elected;
    this.primaries[0].move();
    this.host.serverMoved();
  }

  /** Connects to these Sentinels, and forgets those that nobody names and that do not answer. */
  private meet(addresses: readonly Address[]): void {
    const wanted = new Map(addresses.map((address) => [nameOf(address), address]));
    for (const [name, address] of wanted) {
      if (!this.voters.has(name)) this.voters.set(name, new SentinelVoter(address, this.options, () => this.tally()));
    }
    for (const [name, { link }] of this.voters) {
      if (wanted.has(name) || link.client) continue;
      link.close();
      this.voters.delete(name);
    }
  }
}
