import { LockUsageError } from '../../../core/api/errors.js';
import { now } from '../../../core/runtime/clock.js';
import { FORGET_IDLE_SHARD } from '../../../core/store/timing.js';
import type { Target } from '../connection/dial.js';
import { Link } from '../connection/link.js';
import { TransientError } from '../connection/redis-error.js';
import type { Primary } from '../primary.js';
import { ignore, type Operation } from '../protocol/operation.js';
import { Shard, type Report, type ShardOwner } from './shard.js';
import { covers, parseAddress, readSlotMap, signatureOf, type SlotRange } from './slot-map.js';
import { slotOf, SLOTS } from './slot.js';
import { nameOf, throughNat, type Address, type Topology, type TopologyHost } from './topology.js';

const MAX_REDIRECTS = 8;

/**
 * Routes keys over a Cluster's shards. ioredis's Cluster client cannot be used for this: it resends commands
 * by itself, and after a redirect it can run a script on one node and the check of its epoch on another.
 *
 * A slot moves when its shard gives it up, or when that shard is silent and another node names an heir.
 */
export class ClusterTopology implements Topology, ShardOwner {
  serving: Shard[] = [];
  private readonly shards = new Set<Shard>();
  private readonly slots = Array.from<Shard | undefined>({ length: SLOTS });
  /** The slots that are known to be migrating, with their targets. */
  private readonly importing = new Map<number, Shard>();
  /** Of the last map that agreed with `slots`. */
  private signature = '';
  private known: readonly Address[];
  /** Reads the map while no primary is reachable. */
  private readonly scout: Link;
  private turn = 0;
  private closed = false;

  constructor(
    private readonly seeds: readonly Address[],
    readonly targetAt: (address: Address) => Target,
    private readonly host: TopologyHost,
  ) {
    this.known = seeds;
    let attempts = 0;
    this.scout = new Link({
      target: () => targetAt(this.known[attempts++ % this.known.length]!),
      greet: async (socket) => {
        const ranges = await readSlotMap(socket, socket.options.natMap);
        if (ranges.length === 0) throw new Error('no node of the Cluster serves a slot');
        this.apply({ askedAt: now(), ranges, intact: false });
      },
    });
  }

  get primaries(): Primary[] {
    return this.serving.flatMap(({ homes, primary }) => (homes.length > 0 ? [primary] : []));
  }

  route(key: string): Primary | Error {
    const shard = this.slots[slotOf(key)];
    if (shard) return shard.primary;
    const { client, error } = this.scout;
    if (client) return new Error('no node of the Cluster serves this slot');
    return error instanceof LockUsageError ? error : new TransientError(`no node of the Cluster answers: ${error.message}`);
  }

  heir(key: string): { primary: Primary; owns: boolean } | undefined {
    const slot = slotOf(key);
    const owner = [...this.shards].find((shard) => shard !== this.slots[slot] && covers(shard.claimed, slot));
    const shard = owner ?? this.importing.get(slot);
    return shard && { primary: shard.primary, owns: shard === owner };
  }

  routes(ranges: readonly SlotRange[], shard: Shard): boolean {
    return ranges.every(({ from, to }) => {
      for (let slot = from; slot <= to; slot++) if (this.slots[slot] !== shard) return false;
      return true;
    });
  }

  /** Any node will do, since a Cluster passes each message to all of them. */
  anyServer(): Target | undefined {
    const reachable = this.reachable();
    const shard = reachable[Math.floor(Math.random() * reachable.length)];
    return shard && this.targetAt(shard.address);
  }

  redirect(operation: Operation, error: Error): void {
    if (++operation.repeats > MAX_REDIRECTS || this.closed) return operation.fail(new Error(error.message));
    const [code, , to] = error.message.split(' ');
    const slot = slotOf(operation.key);
    const source = this.slots[slot]!;
    operation.asking = code === 'ASK';
    if (operation.asking) {
      const { host, port } = parseAddress(to!);
      const target = this.shardAt(throughNat({ host: host || source.address.host, port }, this.targetAt(source.address).natMap));
      if (this.importing.get(slot) !== target && target !== source) target.inherit(source, true);
      this.importing.set(slot, target);
      return target.primary.submit(operation);
    }
    // Only the whole map tells a migration from a failover.
    void source.read().then(() => this.slots[slot]!.primary.submit(operation));
  }

  refresh(): void {
    const reachable = this.reachable();
    if (reachable.length > 0) return void reachable[this.turn++ % reachable.length]!.read();
    if (!this.scout.idle) return;
    const askedAt = now();
    this.scout
      .request((socket) => readSlotMap(socket, socket.options.natMap))
      .then((ranges) => this.apply({ askedAt, ranges, intact: false }), ignore);
  }

  look(): void {
    this.serving[0]?.poll();
  }

  apply(report: Report, reporter?: Shard): void {
    const { ranges, askedAt } = report;
    if (this.closed || ranges.length === 0) return;
    this.known = [...ranges.flatMap(({ primary, replicas }) => [primary, ...replicas]), ...this.seeds];
    const signature = signatureOf(ranges);
    if (signature !== this.signature) {
      const yielding = new Set(this.serving.filter((shard) => shard === reporter || shard.silent));
      this.followFailovers(ranges, yielding);
      this.signature = this.followSlots(report, reporter, yielding) ? signature : '';
    }
    for (const shard of this.serving) shard.usedAt = askedAt;
    for (const shard of this.shards) {
      if (shard.usedAt < askedAt - FORGET_IDLE_SHARD) this.forget(shard);
      else shard.primary.authority.voted();
    }
  }

  close(): Promise<unknown> {
    this.closed = true;
    this.scout.close();
    return Promise.all([...this.shards].map(({ primary }) => primary.close()));
  }

  private reachable(): Shard[] {
    return this.serving.filter(({ primary }) => primary.link.client);
  }

  /** A shard has failed over when its server has no slot left, and one that was no primary has taken them. */
  private followFailovers(ranges: readonly SlotRange[], yielding: ReadonlySet<Shard>): void {
    const listed = new Set(ranges.map(({ primary }) => nameOf(primary)));
    for (const { from, primary } of ranges) {
      const shard = this.slots[from];
      const heir = this.find(primary);
      if (!shard || !yielding.has(shard) || listed.has(nameOf(shard.address)) || (heir && this.serving.includes(heir))) continue;
      if (heir) this.forget(heir);
      shard.moveTo(primary);
    }
  }

  /** Says whether the routes now agree with the report. */
  private followSlots({ ranges, intact }: Report, reporter: Shard | undefined, yielding: ReadonlySet<Shard>): boolean {
    const gains = new Map<Shard, Set<Shard>>();
    let agrees = true;
    for (const { from, to, primary } of ranges) {
      let shard = this.find(primary);
      for (let slot = from; slot <= to; slot++) {
        const before = this.slots[slot];
        if (before && before === shard) continue;
        if (before && !yielding.has(before)) {
          agrees = false;
          continue;
        }
        this.slots[slot] = shard ??= this.shardAt(primary);
        this.importing.delete(slot);
        if (before) gains.set(shard, (gains.get(shard) ?? new Set<Shard>()).add(before));
      }
    }
    this.serving = [...new Set(this.slots)].filter((shard) => shard !== undefined);
    for (const shard of this.serving) shard.assume(ranges);
    for (const [shard, sources] of gains) {
      for (const source of sources) shard.inherit(source, intact && source === reporter);
      if (shard.primary.member.state.trust.lapsed) shard.primary.loseHolds();
    }
    this.host.rerouted();
    return agrees;
  }

  private find(address: Address): Shard | undefined {
    return [...this.shards].find((shard) => nameOf(shard.address) === nameOf(address));
  }

  private shardAt(address: Address): Shard {
    const shard = this.find(address) ?? new Shard(address, this, this.host);
    this.shards.add(shard);
    shard.usedAt = now();
    return shard;
  }

  private forget(shard: Shard): void {
    this.shards.delete(shard);
    for (const [slot, target] of this.importing) if (target === shard) this.importing.delete(slot);
    void shard.primary.close();
  }
}
