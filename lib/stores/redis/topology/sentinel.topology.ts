import { clearInterval, setInterval } from 'node:timers';
import { LockUsageError } from '../../../core/api/errors.js';
import { now } from '../../../core/runtime/clock.js';
import { SENTINEL_POLL, SENTINEL_SURVEY, VOTED_TERM } from '../../../core/store/timing.js';
import { majorityTime } from '../../roster/majority.js';
import type { Target } from '../connection/dial.js';
import { TransientError } from '../connection/redis-error.js';
import type { Primary } from '../primary.js';
import { VoteAuthority, type Voters } from '../recovery/vote.js';
import { SentinelVoter, type Survey, type Vote } from './sentinel-voter.js';
import { nameOf, type Address, type Topology, type TopologyHost } from './topology.js';

/**
 * Follows the primary that a majority of the Sentinels name. ioredis asks only one of them, and only when it
 * connects, so it can go on writing to a deposed primary.
 */
export class SentinelTopology implements Topology, Voters {
  readonly primaries: readonly [Primary<VoteAuthority>];
  replicas = 0;
  private readonly voters = new Map<string, SentinelVoter>();
  private readonly seeds: readonly Address[];
  private readonly poller = setInterval(() => this.poll(), SENTINEL_POLL).unref();
  private address: Address | undefined;
  /** How many Sentinels there are, by their own count. */
  private size = 1;
  private closed = false;

  constructor(
    private readonly options: Target,
    host: TopologyHost,
  ) {
    this.primaries = [
      host.openPrimary({
        target: () => this.anyServer(),
        authority: (candidate) => new VoteAuthority(candidate, this),
        unreachable: () => this.poll(),
      }),
    ];
    this.seeds = options.sentinels as Address[];
    this.meet(this.seeds);
  }

  get advice(): string {
    const answering = new Set(this.freshVotes().map(({ voter }) => voter)).size;
    return (
      `${answering} of the ${this.size} Sentinels that are known answer. If Sentinels or replicas have been removed ` +
      `for good, run SENTINEL RESET ${this.options.name} on each Sentinel, one at a time`
    );
  }

  route(): Primary | Error {
    if (this.address) return this.primaries[0];
    const errors = [...this.voters.values()].map(({ link }) => link.error);
    const error = errors.find((one) => one instanceof TransientError) ?? errors.find((one) => one instanceof LockUsageError);
    return error ?? new Error(`no Sentinel answers: ${errors[0]!.message}`);
  }

  anyServer(): Target | undefined {
    const { options, address } = this;
    const tls = options.enableTLSForSentinelMode ? options.tls : undefined;
    return address && { ...options, ...address, tls, sentinels: undefined };
  }

  votedAt(): number {
    return this.address ? this.electedAt(this.address) : -Infinity;
  }

  /** An instance that reaches no majority itself has to ask each Sentinel when it last did. */
  poll(): void {
    const reached = this.freshVotes().map(({ askedAt }) => askedAt);
    const survey = majorityTime(reached, this.size) < now() - 1.5 * SENTINEL_POLL;
    for (const voter of this.voters.values()) voter.poll(survey);
  }

  look(): void {
    this.poll();
  }

  close(): Promise<void> {
    this.closed = true;
    clearInterval(this.poller);
    for (const { link } of this.voters.values()) link.close();
    return this.primaries[0].close();
  }

  /** A vote that was asked for before the process froze is old, however late it is read. */
  private freshVotes(): Vote[] {
    const since = now() - VOTED_TERM;
    return [...this.voters.values()].flatMap(({ vote }) => (vote && vote.askedAt > since ? [vote] : []));
  }

  /** Since when a majority has named this address: in person, or through one that is in touch with them, if none dissents. */
  private electedAt(address: Address): number {
    const all = this.freshVotes();
    const votes = all.filter(({ primary }) => nameOf(primary) === nameOf(address));
    const byVoter = new Map(votes.map(({ voter, askedAt }) => [voter, askedAt]));
    const backing = votes.length === all.length ? votes.map(({ backedAt }) => backedAt) : [];
    return Math.max(majorityTime([...byVoter.values()], this.size), ...backing);
  }

  private tally(): void {
    if (this.closed) return;
    const [primary] = this.primaries;
    const time = now();
    const surveys = [...this.voters.values()].flatMap(({ survey }) => survey ?? []);
    this.count(surveys.filter(({ askedAt }) => askedAt > time - 2 * SENTINEL_SURVEY));
    const named = this.freshVotes().map((vote) => vote.primary);
    // The first address needs no majority, since no heartbeat counts there until it is confirmed.
    this.address ??= named[0];
    const since = Math.max(this.votedAt(), time - VOTED_TERM);
    const elected = named.find((address) => nameOf(address) !== nameOf(this.address!) && this.electedAt(address) > since);
    if (!elected) return primary.authority.voted();
    this.address = elected;
    primary.move();
  }

  private count(surveys: readonly Survey[]): void {
    if (surveys.length === 0) return;
    this.replicas = Math.max(...surveys.map(({ replicas }) => replicas));
    this.size = Math.max(...surveys.map(({ peers }) => peers.length + 1));
    if (this.options.updateSentinels !== false) this.meet([...this.seeds, ...surveys.flatMap(({ peers }) => peers)]);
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
