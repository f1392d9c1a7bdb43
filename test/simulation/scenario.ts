import type * as Slot from '../../lib/stores/redis/topology/slot.js';
import { Cluster } from './deployments/cluster.js';
import { LISTED, type Deployment } from './deployments/deployment.js';
import { quorum } from './deployments/quorum.js';
import { sentinel } from './deployments/sentinel.js';
import { plainUrl } from './deployments/url.js';
import { Faults, type Stage } from './faults.js';
import { Instance } from './instance.js';
import { proveLiveness } from './liveness.js';
import { Network } from './model/network.js';
import { Node } from './model/node.js';
import { drawPlan, type Plan } from './plan.js';
import type { Product } from './product.js';
import { tell } from './story.js';
import { KEYS, Workload } from './workload.js';
import { World } from './world.js';

/** One run: a few instances contend for keys while faults strike, and then every one of them must be granted a lock. */
export class Scenario implements Stage {
  readonly world: World;
  readonly plan: Plan;
  readonly network: Network;
  readonly deployment: Deployment;
  readonly workload: Workload;
  readonly faults: Faults;
  readonly instances: Instance[] = [];
  readonly witness: Instance | undefined;
  readonly timeout: number;

  constructor(
    private readonly product: Product,
    seed: number,
    focus: Partial<Plan>,
    trace?: (line: string) => void,
  ) {
    const world = (this.world = new World(seed, trace));
    const plan = (this.plan = drawPlan(seed, world.random, focus));
    world.log(JSON.stringify(plan));
    this.network = product.network = new Network(world, plan.publishes);
    this.deployment = this.deploy();
    this.workload = new Workload(world, plan);
    this.faults = new Faults(this);
    this.timeout = plan.heartbeatTimeout ?? Math.max(10_000, ...plan.ttls);

    const used = world.random.chance(0.9);
    for (const host of this.deployment.hosts) if (host instanceof Node && !host.isReplica) host.used = used;
    for (let count = plan.instances; count > 0; count--) this.start();
    this.witness = plan.witness ? this.instances[0] : undefined;
    const tags = plan.topology === 'cluster' ? KEYS : KEYS.slice(0, 1);
    const end = (): void => proveLiveness(this, this.faults, tags);
    world.at(LISTED + world.random.between(800, 2000), () => (plan.story ? tell(this, plan.story, end) : this.faults.run(plan.strikes, end)));
  }

  start(): Instance {
    const options = { ...this.deployment.options, heartbeatTimeout: this.plan.heartbeatTimeout };
    const instance = new Instance(`app${this.instances.length}`, this.product, options, this.workload);
    this.world.log(`${instance.name} starts`);
    this.instances.push(instance);
    this.workload.poll(instance);
    return instance;
  }

  private deploy(): Deployment {
    const { network } = this;
    const { topology, hidden, replicas } = this.plan;
    if (topology === 'url') return plainUrl(network, hidden, replicas);
    if (topology === 'cluster') return new Cluster(network, this.product.load<typeof Slot>('stores/redis/topology/slot.js').slotOf, replicas);
    return topology === 'sentinel' ? sentinel(network) : quorum(network);
  }
}
