import type { Dice } from './dice.js';
import type { Step } from './story.js';

const TOPOLOGIES = ['url', 'sentinel', 'cluster', 'quorum'] as const;
const HARMS = ['frozen', 'cut off', 'cut off from one', 'cut off from all but one', 'slow to hear', 'slow to be heard', 'gone'] as const;

export type Harm = (typeof HARMS)[number];

/** The broad choices of one run. Each run has only a few kinds of fault, so that rare sequences of those come up. */
export interface Plan {
  /** How much longer than required a pause may be. */
  readonly slack?: number;
  readonly topology: (typeof TOPOLOGIES)[number];
  /** Whether INFO is denied. */
  readonly hidden: boolean;
  readonly publishes: boolean;
  /** Whether the servers of a URL or a Cluster have replicas. */
  readonly replicas: boolean;
  readonly instances: number;
  /** Whether one instance is spared every fault. Only then may others start late. */
  readonly witness: boolean;
  readonly heartbeatTimeout: number | undefined;
  readonly ttls: readonly number[];
  /** How likely a lock is to be kept to the end. */
  readonly keeps: number;
  readonly strikes: number;
  /** How likely a strike is to wait for a grant. */
  readonly ambushes: number;
  /** What happens to servers, by the deployment's names. Default: a few of those. */
  readonly faults?: readonly string[];
  /** What happens to instances. */
  readonly harms: readonly Harm[];
  /** Takes the place of the random workload and faults. */
  readonly story?: readonly Step[];
}

export function drawPlan(seed: number, dice: Dice, focus: Partial<Plan>): Plan {
  const topology = focus.topology ?? TOPOLOGIES[seed % TOPOLOGIES.length]!;
  const plan: Plan = {
    topology,
    hidden: dice.chance(0.25) && topology === 'url',
    publishes: dice.chance(0.5),
    replicas: dice.chance(0.6),
    instances: dice.pick([2, 2, 3]),
    witness: dice.chance(0.5),
    heartbeatTimeout: dice.pick([undefined, 2000, 2000, 3000, 6000]),
    ttls: dice.pick([[1500, 3000], [3000, 10_000], [10_000], [3000, 14_000], [14_000]]),
    keeps: dice.pick([0.3, 0.6, 0.9]),
    strikes: dice.pick([1, 2, 2, 3, 4]),
    ambushes: 0.4,
    harms: dice.shuffle(HARMS).slice(0, dice.pick([2, 3])),
    ...focus,
  };
  // Outside the guarantees: a newcomer that meets a loss while all others are away, or on a server that hides it.
  return { ...plan, witness: plan.witness && !plan.hidden };
}
