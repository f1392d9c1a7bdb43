import type { Plan } from './plan.js';
import type { Product } from './product.js';
import { Scenario } from './scenario.js';
import type { World } from './world.js';

export class Summary {
  seeds = 0;
  simulatedSeconds = 0;
  faults = 0;
  grants = 0;
  /** How often a holder was told of a loss. */
  losses = 0;
  readonly failures: (NonNullable<World['failure']> & { readonly seed: number; readonly topology: string })[] = [];

  add(part: Summary): this {
    for (const count of ['seeds', 'simulatedSeconds', 'faults', 'grants', 'losses'] as const) this[count] += part[count];
    this.failures.push(...part.failures);
    return this;
  }
}

/** Runs these seeds, one after another. */
export async function simulate(product: Product, seeds: Iterable<number>, focus: Partial<Plan> = {}, trace?: (line: string) => void): Promise<Summary> {
  const summary = new Summary();
  // The library makes an error for each refused attempt, and their stacks would take a tenth of the time.
  if (!trace) Error.stackTraceLimit = 0;
  for (const seed of seeds) {
    const scenario = new Scenario(product, seed, focus, trace);
    const { world, plan, workload, faults } = scenario;
    const { exclusion } = workload;
    const crash = (error: unknown): void => world.fail('error', String((error as Error).stack));
    process.on('unhandledRejection', crash);
    // The world waits for promises through ticks, which works only from inside a promise.
    await Promise.resolve().then(() => world.run()).catch(crash);
    process.off('unhandledRejection', crash);
    summary.seeds++;
    summary.simulatedSeconds += world.time / 1000;
    summary.faults += faults.count;
    summary.grants += exclusion.grants;
    summary.losses += exclusion.losses;
    if (world.failure) summary.failures.push({ ...world.failure, seed, topology: plan.topology });
  }
  return summary;
}

export function* range(first: number, count: number): Generator<number> {
  for (let index = 0; index < count; index++) yield first + index;
}
