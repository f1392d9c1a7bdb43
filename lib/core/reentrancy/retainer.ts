import { invalidValue } from '../api/invalid-value.js';
import type { Hold } from '../queue/hold.js';
import { Listeners } from './listeners.js';

/**
 * One promise that `releaseAfter` gave, such as the end of a transaction. It keeps the holds whose work has ended
 * until it settles, and lets later calls under the same promise into them.
 */
export class Retainer {
  settled = false;
  /** Whether the promise has rejected, as after a rollback. */
  failed = false;
  /** Calls under this promise that still wait. Each is run when a hold is retained, since it may be their key. */
  readonly listeners = new Listeners();
  private readonly holds = new Map<string, Hold>();
  private readonly releases: (() => void)[] = [];

  constructor(until: PromiseLike<unknown>) {
    const settle = (failed: boolean): void => {
      this.settled = true;
      this.failed = failed;
      this.holds.clear();
      for (const release of this.releases.splice(0)) release();
    };
    until.then(
      () => settle(false),
      () => settle(true),
    );
  }

  holdOf(key: string): Hold | undefined {
    return this.holds.get(key);
  }

  retain(holds: readonly Hold[], release: () => void): void {
    for (const hold of holds) this.holds.set(hold.key, hold);
    this.releases.push(release);
    this.listeners.run();
  }
}

/** Checks the `releaseAfter` option, and makes the function that finds the running code's retainer. */
export function retainerFinder(releaseAfter: unknown): (() => Retainer | undefined) | undefined {
  if (releaseAfter == null) return undefined;
  if (typeof releaseAfter !== 'function') {
    throw invalidValue('releaseAfter', releaseAfter, 'a function that returns a promise or undefined');
  }
  const retainers = new WeakMap<object, Retainer>();
  return () => {
    const until = releaseAfter() as PromiseLike<unknown> | undefined;
    if (until == null) return undefined;
    if (typeof until.then !== 'function') {
      throw invalidValue('The result of releaseAfter', until, 'a promise or undefined');
    }
    let retainer = retainers.get(until);
    if (!retainer) retainers.set(until, (retainer = new Retainer(until)));
    return retainer.settled ? undefined : retainer;
  };
}
