import type { Network } from '../model/network.js';
import { Node } from '../model/node.js';
import { losses, stallReplica, type Deployment, type Fault } from './deployment.js';

/** One address, which a managed service can move to another server. */
export function plainUrl(network: Network, hidden: boolean, hasReplica: boolean): Deployment {
  const { world } = network;
  const hosts: Node[] = [];
  const open = (): Node => (hosts[hosts.length] = Object.assign(new Node(network, `redis${hosts.length}`), { hidden, hasReplica }));
  let primary = open();
  let former: Node | undefined;
  const point = (next: Node): void => {
    [former, primary] = [primary, next];
    network.hosts.set('url', next);
  };
  network.hosts.set('url', primary);

  const failOver =
    (fate: (old: Node) => void, outage?: number): Fault =>
    () => {
      const next = open();
      stallReplica(world, primary);
      if (world.random.chance(0.7)) next.succeed(primary);
      fate(primary);
      point(next);
      return { lasts: 0, outage };
    };

  const faults: Record<string, Fault> = {
    ...losses(world, () => primary),
    'planned failover': failOver((old) => old.demote()),
    'host dies with no reset': failOver((old) => (old.vanished = true), 3000),
    // Nothing fails until an instance notices the move, which takes one read-back.
    'URL moves, old sockets stay': failOver(() => {}, 3000),
    failback: () => {
      if (!former || former.vanished) return { lasts: 0 };
      if (former.isReplica) {
        stallReplica(world, primary);
        former.succeed(primary);
      } else {
        // A return to a server that shows no sign of having been replaced is outside the guarantees.
        former.promote();
      }
      if (world.random.chance(0.5)) primary.demote();
      point(former);
      return { lasts: 0, outage: 3000 };
    },
  };
  return { options: { redis: { host: 'url', port: 6379 } }, hosts, faults };
}
