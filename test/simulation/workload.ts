import { Exclusion } from './exclusion.js';
import type { Hold, Instance, Observer } from './instance.js';
import type { Plan } from './plan.js';
import type { World } from './world.js';

/** In a Cluster they start on three different shards. */
export const KEYS = ['cart', 'seat', 'x'];

/** What the instances do: hold a few keys for long, and reach for the others' keys whenever that might wrongly succeed. */
export class Workload implements Observer {
  readonly exclusion: Exclusion;
  /** Called once, at the next grant that it returns true for. */
  ambush: ((hold: Hold) => boolean) | undefined;

  constructor(
    private readonly world: World,
    private readonly plan: Plan,
  ) {
    this.exclusion = new Exclusion(world);
  }

  poll(instance: Instance): void {
    if (this.plan.story) return;
    instance.after(this.world.noise.span(40, 1500), () => {
      this.reach(instance, this.world.noise.pick(KEYS));
      this.poll(instance);
    });
  }

  /** Each key at its own moment, so that the instance that is first does not get them all. */
  resumed(instance: Instance): void {
    if (this.plan.story) return;
    for (const key of KEYS) instance.after(this.world.noise.span(0.1, 100), () => this.reach(instance, key));
  }

  granted(hold: Hold): void {
    this.exclusion.granted(hold);
    if (this.ambush?.(hold)) this.ambush = undefined;
  }

  ended(hold: Hold, lost: boolean): void {
    this.exclusion.ended(hold, lost);
  }

  private reach(instance: Instance, key: string): void {
    const { world } = this;
    if (instance.closing || [...instance.holds.values()].some((hold) => hold.key === key)) return;
    instance.acquire(key, world.noise.pick(this.plan.ttls), (_, hold) => {
      if (!hold) return;
      if (world.noise.chance(0.3)) instance.after(world.noise.span(10, 4000), () => instance.renew(hold, world.noise.pick(this.plan.ttls)));
      if (!world.noise.chance(this.plan.keeps)) instance.after(world.noise.span(20, 3000), () => instance.end(hold));
    });
  }
}
