import { VOTED_TERM } from '../../../lib/core/store/timing.js';
import { replyError, type Network } from '../model/network.js';
import { Node, SLOTS, type Routing } from '../model/node.js';
import { KEYS } from '../workload.js';
import { losses, stallReplica, type Deployment, type Fault } from './deployment.js';

/** How long a node takes to hear of a change. */
const GOSSIP = 50;

/** Three shards, with a replica each or with none. Every node has its own idea of who serves which slot. */
export class Cluster implements Deployment, Routing {
  readonly nodes: Node[] = [];
  readonly hosts = this.nodes;
  readonly options;
  readonly faults: Record<string, Fault>;
  private readonly owners: Node[];
  private readonly maps = new Map<Node, Node[]>();
  /** By primary. */
  private readonly replicas = new Map<Node, Node>();
  /** The nodes that hear of no change. */
  private readonly isolated = new Set<Node>();
  private migration: { readonly slot: number; readonly from: Node; readonly to: Node } | undefined;

  constructor(
    private readonly network: Network,
    private readonly slotOf: (key: string) => number,
    hasReplica: boolean,
  ) {
    const { world } = network;
    const open = (): Node => (this.nodes[this.nodes.length] = Object.assign(new Node(network, `redis${this.nodes.length}`), { routing: this, hasReplica }));
    const primaries = [open(), open(), open()];
    for (const primary of hasReplica ? primaries : []) this.replicas.set(primary, Object.assign(open(), { isReplica: true }));
    this.owners = Array.from({ length: SLOTS }, (_, slot) => primaries[Math.floor((slot * 3) / SLOTS)]!);
    for (const node of this.nodes) this.maps.set(node, [...this.owners]);
    this.options = { cluster: { nodes: primaries.map(({ name }) => ({ host: name, port: 6379 })) } };
    const failures: Record<string, Fault> = hasReplica
      ? {
          'planned failover': () => this.failOver(0),
          'primary is cut off from its peers': () => this.failOver(world.random.span(500, 15_000)),
          'primary dies with no reset': () => this.failOver(world.random.span(1000, 10_000), true),
        }
      : { "dead shard's slots are reassigned": () => this.reassign() };
    this.faults = { ...losses(world, () => this.busyPrimary()), ...failures, 'slot moves': () => this.migrate(), 'slot moves again': () => this.migrate() };
  }

  redirect(node: Node, keys: readonly string[], asked: boolean): Error | undefined {
    if (keys.length === 0) return undefined;
    const slot = this.slotOf(keys[0]!);
    const owner = this.maps.get(node)![slot]!;
    const migration = this.migration?.slot === slot ? this.migration : undefined;
    if (owner !== node) return asked && migration?.to === node ? undefined : replyError(`MOVED ${slot} ${owner.name}:6379`);
    if (migration?.from !== node || keys.every((key) => node.data.get(key))) return undefined;
    return replyError(`ASK ${slot} ${migration.to.name}:6379`);
  }

  slots(node: Node): unknown {
    const ranges: [number, number, ...[string, number][]][] = [];
    this.maps.get(node)!.forEach((owner, slot, map) => {
      const replica = this.replicas.get(owner);
      if (map[slot - 1] === owner) ranges.at(-1)![1] = slot;
      else ranges.push(replica ? [slot, slot, [owner.name, 6379], [replica.name, 6379]] : [slot, slot, [owner.name, 6379]]);
    });
    return ranges;
  }

  /** Faults go where the contended keys are, more often than not. */
  private busySlot(): number {
    const { world } = this.network;
    return world.random.chance(0.7) ? this.slotOf(`lock:${world.random.pick(KEYS)}`) : Math.floor(world.random.between(0, SLOTS));
  }

  private busyPrimary(): Node {
    return this.owners[this.busySlot()]!;
  }

  /** These nodes know of the owners at once, and the others soon. */
  private announce(...first: Node[]): void {
    const { world } = this.network;
    for (const node of this.nodes) {
      const learn = (): void => void (this.isolated.has(node) || this.maps.set(node, [...this.owners]));
      if (first.includes(node)) learn();
      else world.after(world.random.span(1, GOSSIP), learn);
    }
  }

  private handOver(from: Node, to: () => Node): void {
    this.owners.forEach((owner, slot) => owner === from && (this.owners[slot] = to()));
  }

  private failOver(lasts: number, dies = false): { lasts: number; outage?: number } {
    const { world } = this.network;
    const old = this.busyPrimary();
    const next = this.replicas.get(old)!;
    if (this.isolated.size > 0 || this.migration || world.time < next.promotableAt) return { lasts: 0 };
    if (lasts > 0) stallReplica(world, old);
    else old.ackedAt = next.ackedAt = world.time;
    next.succeed(old);
    this.replicas.set(next, old);
    this.handOver(old, () => next);
    this.isolated.add(old);
    this.announce(next);
    old.vanished = dies;
    world.after(lasts + world.random.span(0.1, GOSSIP), () => {
      if (dies) old.resetSockets();
      Object.assign(old, { isReplica: true, vanished: false });
      if (lasts > 0) old.promotableAt = world.time + VOTED_TERM;
      this.isolated.delete(old);
      this.announce(old);
    });
    // A Cluster itself takes its node timeout to notice such a fault, and by then the instances have too.
    return { lasts: lasts > 0 ? 2000 : GOSSIP };
  }

  private reassign(): { lasts: number } {
    const { world } = this.network;
    const dead = this.busyPrimary();
    const heirs = [...new Set(this.owners)].filter((node) => node !== dead);
    if (heirs.length < 2 || this.migration) return { lasts: 0 };
    dead.resetSockets();
    dead.downUntil = Infinity;
    this.handOver(dead, () => world.random.pick(heirs));
    this.isolated.add(dead);
    this.announce(...heirs);
    return { lasts: GOSSIP };
  }

  /** In the steps of `redis-cli --cluster reshard`. A shard keeps two slots, so that its roster has a place. */
  private migrate(): { lasts: number } {
    const { world } = this.network;
    const slot = this.busySlot();
    const from = this.owners[slot]!;
    const to = world.random.pick(this.owners.filter((node) => node !== from));
    if (this.migration || this.isolated.size > 0 || this.owners.filter((node) => node === from).length < 3) return { lasts: 0 };
    const lasts = world.random.span(5, 2000);
    const moveKeys = (): void => {
      for (const key of from.data.keys()) {
        if (this.slotOf(key) !== slot) continue;
        to.data.set(key, from.data.get(key));
        from.data.set(key);
      }
    };
    this.migration = { slot, from, to };
    world.after(world.random.between(0, lasts), moveKeys);
    world.after(lasts, () => {
      moveKeys();
      this.owners[slot] = to;
      this.migration = undefined;
      this.announce(from, to);
    });
    return { lasts: lasts + GOSSIP };
  }
}
