import { Host, type Network } from '../model/network.js';
import { Node } from '../model/node.js';
import type { Socket } from '../model/socket.js';
import { losses, stallReplica, type Deployment, type Fault } from './deployment.js';

/** How long a Sentinel takes to tell the others of a new primary. */
const GOSSIP = 100;

class Sentinel extends Host {
  peers: Sentinel[] = [];
  /** Since when it has been cut off from the others. */
  isolatedAt = Infinity;

  constructor(
    network: Network,
    name: string,
    public primary: Node,
  ) {
    super(network, name);
  }

  execute(_: Socket, [command, question]: readonly (string | number)[]): unknown {
    const { time } = this.network.world;
    if (command === 'info') return `run_id:${this.name}`;
    if (question === 'master') return ['num-slaves', '1'];
    if (question === 'get-master-addr-by-name') return [this.primary.name, '6379'];
    return this.peers.map(({ name, isolatedAt }) => {
      const silence = time - Math.min(time - (time % 1000), isolatedAt, this.isolatedAt);
      return ['ip', name, 'port', '26379', 'flags', 'sentinel', 'last-ok-ping-reply', silence];
    });
  }
}

/** A primary, a replica and three Sentinels. */
export function sentinel(network: Network): Deployment {
  const { world } = network;
  let [primary, replica] = [0, 1].map((index) => Object.assign(new Node(network, `redis${index}`), { hasReplica: true })) as [Node, Node];
  replica.isReplica = true;
  const sentinels = [0, 1, 2].map((index) => new Sentinel(network, `sentinel${index}`, primary));
  for (const one of sentinels) one.peers = sentinels.filter((other) => other !== one);

  /** The old primary goes on for `lasts`, and with it the Sentinel that is `isolated`. A second failover is a failback. */
  const failOver = (lasts: number, isolated?: Sentinel): { lasts: number; outage: number } => {
    if (!replica.isReplica) return { lasts: 0, outage: 0 };
    const [old, next] = [primary, replica];
    stallReplica(world, old);
    next.succeed(old);
    [primary, replica] = [next, old];
    if (isolated) isolated.isolatedAt = world.time;
    for (const one of sentinels) if (one !== isolated) world.after(world.random.span(1, GOSSIP), () => (one.primary = primary));
    world.after(GOSSIP + lasts, () => {
      old.demote();
      old.vanished = false;
      if (isolated) Object.assign(isolated, { primary, isolatedAt: Infinity });
    });
    return { lasts: GOSSIP, outage: 0 };
  };

  const faults: Record<string, Fault> = {
    ...losses(world, () => primary),
    'planned failover': () => failOver(world.random.span(10, 10_000)),
    'primary dies with no reset': () => {
      primary.vanished = replica.isReplica;
      return failOver(world.random.span(1000, 10_000));
    },
    'primary is cut off with one Sentinel': () => failOver(world.random.span(1000, 15_000), world.random.pick(sentinels)),
  };
  const options = { redis: { name: 'locks', sentinels: sentinels.map(({ name }) => ({ host: name, port: 26_379 })) } };
  return { options, hosts: [primary, replica, ...sentinels], faults };
}
