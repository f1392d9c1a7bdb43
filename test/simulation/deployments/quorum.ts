import type { Network } from '../model/network.js';
import { Node } from '../model/node.js';
import { losses, type Deployment, type Fault } from './deployment.js';

/** Three independent primaries. Any number of them may lose their data. */
export function quorum(network: Network): Deployment {
  const { world } = network;
  const hosts = [0, 1, 2].map((index) => new Node(network, `redis${index}`));
  const faults: Record<string, Fault> = {
    ...losses(world, () => world.random.pick(hosts)),
    'rolling restart': () => {
      const step = world.random.span(20, 1000);
      world.random.shuffle(hosts).forEach((node, index) => world.after(index * step, () => node.restart(step / 2, -Infinity)));
      return { lasts: 3 * step };
    },
    'flush of all': () => {
      for (const node of hosts) node.data.flush();
      return { lasts: 0 };
    },
  };
  return { options: { quorum: hosts.map(({ name }) => ({ host: name, port: 6379 })) }, hosts, faults };
}
