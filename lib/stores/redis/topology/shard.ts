import type { RedisOptions } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { VOTE_TTL } from '../guards/grace.js';
import type { Witness } from '../guards/replica-acks.js';
import type { Primary } from '../primary.js';
import { readSlotMap, type SlotRange } from './slot-map.js';
import { nameOf, type Address, type TopologyHost } from './topology.js';

export interface ShardOwner {
  readonly options: RedisOptions;
  /** The shards that serve slots, which are the ones that vote. */
  readonly serving: readonly Shard[];
  refresh(): unknown;
}

/** One shard of a Cluster. It stays the same object through a failover, so that its guards notice the change. */
export class Shard implements Witness {
  readonly primary: Primary;
  replicas = 0;
  /** When it last served a slot or was the target of a redirect. */
  usedAt = now();
  private ballot: { at: number; name: string; result: Promise<boolean> } | undefined;

  constructor(
    public address: Address,
    private readonly owner: ShardOwner,
    host: TopologyHost,
  ) {
    this.primary = host.openPrimary({
      target: () => ({ ...owner.options, ...this.address }),
      witness: this,
      unreachable: () => void owner.refresh(),
    });
  }

  readMap(): Promise<SlotRange[]> {
    return this.primary.link.request((socket) => readSlotMap(socket, this.owner.options.natMap));
  }

  vouches(since: number): Promise<boolean> {
    const name = nameOf(this.address);
    if (this.ballot?.name !== name || this.ballot.at < since - VOTE_TTL) {
      this.ballot = { at: now(), name, result: this.poll(name) };
    }
    return this.ballot.result;
  }

  private poll(name: string): Promise<boolean> {
    const voters = this.owner.serving;
    let missing = Math.floor(voters.length / 2) + 1;
    return new Promise((resolve) => {
      const votes = voters.map(async (voter) => {
        const ranges = await voter.readMap();
        if (ranges.some(({ primary }) => nameOf(primary) === name) && --missing === 0) resolve(true);
      });
      void Promise.allSettled(votes).then(() => resolve(false));
    });
  }
}
