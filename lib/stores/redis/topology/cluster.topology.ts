import { clearInterval, setInterval } from 'node:timers';
import type { RedisOptions } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { LockUsageError } from '../../../core/api/errors.js';
import { Link } from '../connection/link.js';
import { ignore, type Operation } from '../protocol/operation.js';
import type { Primary } from '../primary.js';
import { TransientError } from '../connection/redis-error.js';
import { Shard, type ShardOwner } from './shard.js';
import { parseAddress, readSlotMap, type SlotRange } from './slot-map.js';
import { slotOf, SLOTS } from './slot.js';
import { nameOf, throughNat, type Address, type Topology, type TopologyHost } from './topology.js';

const REFRESH = 1000;
const MAX_REDIRECTS = 8;
const FORGET_IDLE_SHARD = 30_000;

/**
 * Routes keys over a Cluster's shards. ioredis's Cluster client cannot be used for this: it resends commands
 * by itself, and after a redirect it can run a script on one node and its WAIT on another.
 */
export class ClusterTopology implements Topology, ShardOwner {
  serving: Shard[] = [];
  private readonly shards = new Set<Shard>();
  private slots: (Shard | undefined)[] = [];
  private known: readonly Address[];
  /** Reads the map while no primary is reachable. */
  private readonly scout: Link;
  private readonly refresher = setInterval(() => void this.refresh(), REFRESH).unref();
  private readonly reading = new Map<Link, Promise<void>>();
  private appliedAt = -Infinity;
  private turn = 0;
  private closed = false;

  constructor(
    private readonly seeds: readonly Address[],
    readonly options: RedisOptions,
    private readonly host: TopologyHost,
  ) {
    this.known = seeds;
    let attempts = 0;
    this.scout = new Link({
      target: () => ({ ...options, ...this.known[attempts++ % this.known.length] }),
      greet: async (socket) => this.apply(now(), await readSlotMap(socket, options.natMap)),
    });
  }

  get primaries(): Primary[] {
    return this.serving.map(({ primary }) => primary);
  }

  route(key: string): Primary | Error {
    const shard = this.slots[slotOf(key)];
    if (shard) return shard.primary;
    const { client, error } = this.scout;
    if (client) return new Error('no node of the Cluster serves this slot');
    return error instanceof LockUsageError ? error : new TransientError(`no node of the Cluster answers: ${error.message}`);
  }

  /** Any node will do, since a Cluster passes each message to all of them. */
  anyServer(): RedisOptions | undefined {
    const reachable = this.serving.filter(({ primary }) => primary.link.client);
    const shard = reachable[Math.floor(Math.random() * reachable.length)];
    return shard && { ...this.options, ...shard.address };
  }

  redirect(operation: Operation, error: Error): void {
    if (++operation.redirects > MAX_REDIRECTS || this.closed) return operation.fail(new Error(error.message), false);
    const [code, , to] = error.message.split(' ');
    const source = this.slots[slotOf(operation.key)];
    operation.asking = code === 'ASK';
    if (operation.asking) {
      const { host, port } = parseAddress(to!);
      const { primary } = this.shardAt(throughNat({ host: host || source!.address.host, port }, this.options.natMap));
      primary.guards.inherit(source!.primary.guards);
      return primary.submit(operation);
    }
    // Only the whole map tells a migration from a failover.
    void this.refresh(source?.primary.link).then(() => {
      const primary = this.route(operation.key);
      if (primary instanceof Error) operation.fail(primary, false);
      else primary.submit(operation);
    });
  }

  refresh(from?: Link): Promise<void> {
    const links = this.primaries.map(({ link }) => link).filter(({ client }) => client);
    const link = from ?? links[this.turn++ % links.length] ?? this.scout;
    const askedAt = now();
    const reading =
      this.reading.get(link) ??
      link
        .request((socket) => readSlotMap(socket, this.options.natMap))
        .then((ranges) => this.apply(askedAt, ranges), ignore)
        .finally(() => this.reading.delete(link));
    this.reading.set(link, reading);
    return reading;
  }

  close(): void {
    this.closed = true;
    clearInterval(this.refresher);
    this.scout.close();
    for (const { primary } of this.shards) primary.close();
  }

  private apply(askedAt: number, ranges: readonly SlotRange[]): void {
    if (this.closed || askedAt < this.appliedAt || ranges.length === 0) return;
    this.appliedAt = askedAt;
    this.followFailovers(ranges);
    const slots = this.slots.length > 0 ? this.slots : Array.from<Shard | undefined>({ length: SLOTS });
    const serving = new Set<Shard>();
    for (const { from, to, primary, replicas } of ranges) {
      const shard = this.shardAt(primary);
      shard.replicas = Math.max(shard.replicas, replicas.length);
      serving.add(shard);
      for (let slot = from; slot <= to; slot++) {
        const before = slots[slot];
        if (before && before !== shard) shard.primary.guards.inherit(before.primary.guards);
        slots[slot] = shard;
      }
    }
    this.slots = slots;
    this.serving = [...serving];
    this.known = [...ranges.flatMap(({ primary, replicas }) => [primary, ...replicas]), ...this.seeds];
    for (const shard of this.shards) {
      if (shard.usedAt < askedAt - FORGET_IDLE_SHARD && this.shards.delete(shard)) shard.primary.close();
    }
  }

  /** A shard has failed over when its server has no slot left, and one that was no primary has taken them. */
  private followFailovers(ranges: readonly SlotRange[]): void {
    const listed = new Set(ranges.map(({ primary }) => nameOf(primary)));
    for (const { from, primary } of ranges) {
      const shard = this.slots[from];
      const heir = this.find(primary);
      if (!shard || listed.has(nameOf(shard.address)) || (heir && this.serving.includes(heir))) continue;
      if (heir && this.shards.delete(heir)) heir.primary.close();
      shard.address = primary;
      shard.primary.move();
      this.host.serverMoved();
    }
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
}
