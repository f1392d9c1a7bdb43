import type { Topology } from '../support/topology.js';
import { expectExclusive, expectKeptOut } from './checks.js';
import type { Rig } from './rig.js';

/** Long enough to outlast a failover. */
const LEASE = '10s';

interface DataLoss {
  /** Runs before the locks are taken. */
  prepare?(): Promise<unknown>;
  /** Ends with a primary that knows nothing of the keys `{k}...`. */
  strike(): Promise<unknown>;
}

/**
 * Two apps hold a lock each when the data goes. One can assert its lock on the new primary. The other is cut off,
 * so only the pause in grants protects it, from an app that saw the loss and from one that boots afterwards.
 */
export async function expectExclusiveThrough(rig: Rig, topology: Topology, loss: DataLoss): Promise<void> {
  const { options, proxies } = await rig.proxied(topology);
  const direct = { ...topology.options, ttl: LEASE };
  const [[holder, cutOff], { locks: rival }] = await Promise.all([rig.pair(direct, options), rig.app(direct)]);
  await loss.prepare?.();
  // A short first lease, because a silent replica pauses a grant for most of its ttl.
  const [near, far] = await Promise.all([
    holder.acquire('{k}near', { ttl: 3000 }),
    cutOff.acquire('{k}far', { ttl: 3000 }),
  ]);
  await Promise.all([near.extend(LEASE), far.extend(LEASE)]);
  for (const proxy of proxies.values()) proxy.blackHole();
  await loss.strike();
  await Promise.all([
    expectExclusive(near, rival, '{k}near', 3000),
    expectExclusive(far, rival, '{k}far', 30_000),
    rig.app(direct).then(({ locks }) => expectKeptOut(far, locks, '{k}far')),
  ]);
}
