import type { Faults, Stage } from './faults.js';
import type { Instance } from './instance.js';

/** How long news takes to reach every instance by heartbeat alone. */
const NEWS = 1000;

/**
 * Once the faults have stopped, has each instance ask for free keys until it gets them, which ends the run. It fails
 * if an attempt does that is made after the required outage, plus one timeout if an instance may have been absent.
 */
export function proveLiveness({ network: { world, publishes }, instances, timeout, plan }: Stage, faults: Faults, tags: readonly string[]): void {
  const { calmAt, outage, absence } = faults;
  const bound = calmAt + outage + (absence ? timeout : 0) + (publishes ? 0 : NEWS) + (plan.slack ?? 0);
  const living = instances.filter(({ dead, closing }) => !dead && !closing);
  let unproven = living.length * tags.length;
  const attempt = (instance: Instance, tag: string): void => {
    const late = world.time >= bound;
    instance.acquire(`{lock:${tag}}${instance.name}.${world.time}`, 1000, (answer, hold) => {
      if (hold) instance.end(hold);
      // Those who have just been let in again get the time to reach for the others' keys.
      if (hold && --unproven === 0) world.endsAt = world.time + 150;
      if (hold) return;
      if (!late) return instance.after(Math.min(500, bound - world.time), () => attempt(instance, tag));
      const reason = answer.status === 'failed' ? answer.error.message : answer.status;
      world.fail('liveness', `${instance.name} gets no lock ${Math.round(world.time - calmAt)} ms after the last fault: ${reason}`);
    });
  };
  for (const instance of living) for (const tag of tags) world.at(calmAt + outage, () => attempt(instance, tag), instance);
  if (unproven === 0) world.endsAt = world.time;
  world.at(bound + 5000, () => world.fail('liveness', 'an attempt has got no answer'));
}
