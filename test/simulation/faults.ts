import type { Deployment } from './deployments/deployment.js';
import type { Instance } from './instance.js';
import type { Host, Network } from './model/network.js';
import type { Harm, Plan } from './plan.js';
import type { Workload } from './workload.js';
import type { World } from './world.js';

/** What faults are aimed at. */
export interface Stage {
  readonly plan: Plan;
  readonly network: Network;
  readonly deployment: Deployment;
  readonly workload: Workload;
  readonly instances: readonly Instance[];
  /** An instance that no fault touches. Only a run that has one lets instances start late. */
  readonly witness: Instance | undefined;
  /** The longest timeout that an instance can have. */
  readonly timeout: number;
  start(): Instance;
}

/** The required outage, beyond any timeout that has to be sat out. */
const OUTAGE = 1000;

/** How long a strike may wait for a grant. */
const AMBUSH = 2000;

/** The faults of one run. */
export class Faults {
  count = 0;
  /** When the last fault ends. */
  calmAt = 0;
  outage = OUTAGE;
  /** Whether some instance may have missed a roll call. */
  absence = false;
  private readonly world: World;
  private readonly kinds: readonly string[];

  constructor(private readonly stage: Stage) {
    const { random } = (this.world = stage.network.world);
    this.kinds = stage.plan.faults ?? random.shuffle(Object.keys(stage.deployment.faults)).slice(0, random.pick([2, 2, 3]));
  }

  /** Strikes this many times, and calls `done` once every fault has begun. */
  run(strikes: number, done: () => void): void {
    const { world, stage } = this;
    if (strikes === 0) return void world.after(100, done);
    let struck = false;
    const strike = (lead: number, victim?: Instance): boolean => {
      if (struck) return false;
      if (victim) world.after(world.random.span(0.1, lead), () => this.harm(victim));
      for (let count = world.random.pick(victim ? [0, 0, 1] : [0, 1, 1, 2]); count > 0; count--) {
        world.after(world.random.chance(0.6) ? world.random.between(0, lead) : lead + world.random.span(0.5, 90), () => this.disturb());
      }
      world.after(lead, () => this.breakServer());
      world.after(lead + (strikes > 1 ? world.random.span(2, 6000) : 0), () => this.run(strikes - 1, done));
      return (struck = true);
    };
    if (!world.random.chance(stage.plan.ambushes)) return void strike(world.random.span(1, 1500));
    // The others know least of an instance that has just arrived, or has just been granted a long lock.
    const newcomer = world.random.chance(0.7) ? this.arrive() : undefined;
    stage.workload.ambush = ({ owner }) => (newcomer ? owner === newcomer : owner !== stage.witness) && strike(world.random.span(0.2, 300), owner);
    world.after(AMBUSH, () => strike(1));
  }

  breakServer(kind = this.world.random.pick(this.kinds)): void {
    this.world.log(`FAULT ${kind}`);
    const { lasts, outage = 0 } = this.stage.deployment.faults[kind]!();
    this.outage = Math.max(this.outage, outage);
    this.note(lasts);
  }

  private arrive(): Instance | undefined {
    if (!this.stage.witness || this.stage.instances.length >= 5) return undefined;
    this.note(0);
    return this.stage.start();
  }

  private disturb(): void {
    const { world, stage } = this;
    if (world.random.chance(0.3) && this.arrive()) return;
    const victim = world.random.pick(stage.instances.filter((one) => one !== stage.witness && !one.dead && !one.closing));
    if (victim) this.harm(victim);
  }

  private harm(instance: Instance): void {
    const { world } = this;
    const { plan, deployment, timeout } = this.stage;
    const lasts = world.random.chance(0.4) ? timeout + world.random.span(100, 3000) : world.random.span(50, timeout);
    const host = world.random.pick(deployment.hosts);
    this.inflict(instance, world.random.pick(plan.harms), lasts, host);
  }

  inflict(instance: Instance, harm: Harm, lasts: number, host: Host): void {
    const { world } = this;
    const { network, deployment } = this.stage;
    world.log(`FAULT ${instance.name} is ${harm.replace(/one$/, host.name)} for ${Math.round(lasts)} ms`);
    if (harm === 'frozen') instance.frozenUntil = Math.max(instance.frozenUntil, world.time + lasts);
    else if (harm === 'cut off') network.obstruct(instance, undefined, lasts);
    else if (harm === 'cut off from one') network.obstruct(instance, host, lasts);
    else if (harm === 'cut off from all but one') deployment.hosts.forEach((one) => one === host || network.obstruct(instance, one, lasts));
    else if (harm !== 'gone') network.obstruct(instance, undefined, lasts, harm === 'slow to hear' ? 'back' : 'out', world.random.span(50, 2500));
    else if (world.random.chance(0.5)) instance.dead = true;
    else instance.close();
    this.absence = true;
    this.note(harm === 'gone' ? 0 : lasts);
  }

  private note(lasts: number): void {
    this.count++;
    this.calmAt = Math.max(this.calmAt, this.world.time + lasts);
  }
}
