import type { StoreOptions } from '../../../lib/stores/create-store.js';
import type { Host } from '../model/network.js';
import type { Node } from '../model/node.js';
import type { World } from '../world.js';

/**
 * By then the first instances are on the roster. Stale data is never older, since a newcomer that finds a roster
 * with none of the running instances on it is outside the guarantees.
 */
export const LISTED = 300;

/** Starts a fault, and says for how long Redis itself is out of order, and how much more the library may then take. */
export type Fault = () => { readonly lasts: number; readonly outage?: number };

/** The servers of one run. */
export interface Deployment {
  readonly options: StoreOptions;
  /** Those that a process can be cut off from. */
  readonly hosts: readonly Host[];
  readonly faults: Readonly<Record<string, Fault>>;
}

/** The ways in which a server loses data and stays the primary. */
export function losses(world: World, pick: () => Node): Record<string, Fault> {
  const restart = (savedAt: () => number) => (): { lasts: number } => {
    const lasts = world.random.span(1, 1500);
    pick().restart(lasts, savedAt());
    return { lasts };
  };
  return {
    flush: () => {
      pick().data.flush();
      return { lasts: 0 };
    },
    'empty restart': restart(() => -Infinity),
    'stale restart': restart(() => earlier(world)),
    'whole restart': restart(() => Infinity),
    'dropped connections': () => {
      pick().resetSockets();
      return { lasts: 0 };
    },
  };
}

/** Leaves a replica behind from now on, as if it had been for a while: nothing has shown that it was not. */
export function stallReplica(world: World, primary: Node): void {
  if (world.random.chance(0.6)) primary.stalledAt = Math.min(primary.stalledAt, earlier(world));
}

function earlier(world: World): number {
  return Math.max(world.time - world.random.span(10, 6000), LISTED);
}
