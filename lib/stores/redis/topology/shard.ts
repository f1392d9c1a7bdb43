import { createHash } from 'node:crypto';
import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { HEARTBEAT, HEARTBEAT_SILENCE } from '../../../core/store/timing.js';
import { majorityTime } from '../../roster/majority.js';
import type { Target } from '../connection/dial.js';
import type { Primary } from '../primary.js';
import { ignore } from '../protocol/operation.js';
import { homeKey, type ShardHomes } from '../recovery/roster-client.js';
import { VoteAuthority, type Voters } from '../recovery/vote.js';
import { covers, readSlotMap, type SlotRange } from './slot-map.js';
import { slotOf } from './slot.js';
import type { Address, TopologyHost } from './topology.js';

/** A tool migrates one slot at a time, so one of these is nearly always at rest. */
const HOMES = 3;

/** One node's slot map. */
export interface Report {
  readonly askedAt: number;
  readonly ranges: readonly SlotRange[];
  /** Whether the node had lost no lock by then, so that the slots which it has given away left with theirs. */
  readonly intact: boolean;
}

export interface ShardOwner {
  /** The shards that serve slots, which are the ones that vote. */
  readonly serving: readonly Shard[];
  targetAt(address: Address): Target;
  /** Whether every slot in these ranges is routed to this shard. */
  routes(ranges: readonly SlotRange[], shard: Shard): boolean;
  apply(report: Report, reporter: Shard): void;
  refresh(): void;
}

/** One shard of a Cluster. It stays the same object through a failover, so that it remembers the roster. */
export class Shard implements ShardHomes, Voters {
  readonly primary: Primary<VoteAuthority>;
  readonly advice = "Check that a majority of the Cluster's primaries can be reached";
  homes: readonly string[] = [];
  scope = '';
  /** The slots that its server says it has. */
  claimed: readonly SlotRange[] = [];
  /** When it last served a slot or was the target of a redirect. */
  usedAt = now();
  private last: Report | undefined;
  private movedAt = -Infinity;
  private reading: Promise<void> | undefined;

  constructor(
    public address: Address,
    private readonly owner: ShardOwner,
    private readonly host: TopologyHost,
  ) {
    this.primary = host.openPrimary({
      target: () => owner.targetAt(this.address),
      authority: (candidate) => new VoteAuthority(candidate, this),
      shard: this,
      unreachable: () => owner.refresh(),
    });
  }

  get settled(): boolean {
    return this.owner.routes(this.claimed, this);
  }

  get replicas(): number {
    const ranges = this.owner.serving.flatMap(({ last }) => this.ownIn(last?.ranges ?? []).slice(0, 1));
    return Math.max(0, ...ranges.map(({ replicas }) => replicas.length));
  }

  /** Whether others may speak for its slots. Just after a move they may not, since some have yet to hear of it. */
  get silent(): boolean {
    const since = now() - HEARTBEAT - HEARTBEAT_SILENCE;
    if (this.movedAt > since) return false;
    return !this.primary.link.client || Math.min(this.last?.askedAt ?? Infinity, this.votedAt()) < since;
  }

  /** A server with no replica cannot be deposed, so its own word is enough. */
  votedAt(): number {
    const { serving } = this.owner;
    if (this.last && this.replicas === 0 && this.primary.replicas === 0) return this.last.askedAt;
    const times = serving.flatMap(({ last }) => (last && this.ownIn(last.ranges).length > 0 ? [last.askedAt] : []));
    return majorityTime(times, serving.length);
  }

  poll(): void {
    for (const shard of new Set([this, ...this.owner.serving])) void shard.read();
  }

  /** Reads the map of this shard's server, unless that is under way. Never rejects. */
  read(): Promise<void> {
    return (this.reading ??= this.primary.link
      .request((socket) => this.report(socket))
      .catch(ignore)
      .finally(() => (this.reading = undefined)));
  }

  async report(socket: Redis): Promise<void> {
    const { roster, member, link } = this.primary;
    const askedAt = now();
    const [ranges, intact] = await Promise.all([
      readSlotMap(socket, socket.options.natMap),
      member.answered && !member.state.roster!.open && roster.hasEpoch(socket, member.state.epoch).catch(() => false),
    ]);
    if (link.client !== socket) return;
    this.last = { askedAt, ranges, intact };
    this.claim(ranges);
    this.owner.apply(this.last, this);
  }

  /** Takes its slots from another node's map, until its own server has spoken. */
  assume(ranges: readonly SlotRange[]): void {
    if (!this.last) this.claim(ranges);
  }

  vacate(home: string, epoch: string): void {
    const { link, roster, member } = this.primary;
    link.request((socket) => roster.run(socket, member.state.request({ verb: 'leave', from: epoch }), home)).catch(ignore);
  }

  moveTo(address: Address): void {
    this.address = address;
    this.last = undefined;
    this.movedAt = now();
    this.primary.move();
  }

  /** Keys are coming from that shard. Unless it `vouches` for them, some may be missing. */
  inherit({ primary: source }: Shard, vouches: boolean): void {
    const { member, serverClock } = this.primary;
    serverClock.inherit(source.serverClock, source.longestTtl());
    if (!vouches || member.state.epoch === '') member.inherit(source.member);
    if (vouches) return;
    this.movedAt = now();
    member.suspect('slots have come from a shard that may have lost their locks');
  }

  private ownIn(ranges: readonly SlotRange[]): SlotRange[] {
    const { host, port } = this.address;
    return ranges.filter(({ primary }) => primary.port === port && primary.host === host);
  }

  private claim(ranges: readonly SlotRange[]): void {
    this.claimed = this.ownIn(ranges);
    const scope = createHash('sha1').update(this.claimed.map(({ from, to }) => `${from}-${to}`).join()).digest('hex').slice(0, 16);
    if (scope === this.scope) return;
    this.scope = scope;
    this.homes = findHomes(this.host.prefix, this.claimed);
  }
}

function findHomes(prefix: string, ranges: readonly SlotRange[]): string[] {
  const first = homeKey(prefix, 0);
  // A prefix with a hash tag puts every key in one slot.
  if (slotOf(first) === slotOf(homeKey(prefix, 1))) return covers(ranges, slotOf(first)) ? [first] : [];
  const wanted = Math.min(ranges.reduce((sum, { from, to }) => sum + to - from + 1, 0), HOMES);
  const homes = new Map<number, string>();
  for (let index = 0; homes.size < wanted; index++) {
    const slot = slotOf(homeKey(prefix, index));
    if (!homes.has(slot) && covers(ranges, slot)) homes.set(slot, homeKey(prefix, index));
  }
  return [...homes.values()];
}
