import { Cluster, Redis } from 'ioredis';
import type { Setting, Target } from './contender.js';

export type Client = Redis | Cluster;

/** One ready client, or one for each member of a quorum. */
export async function connect({ kind, nodes }: Target, setting: Setting = {}): Promise<[Client, ...Client[]]> {
  const options = { enableAutoPipelining: setting.pipelined ?? false };
  const clients =
    kind === 'cluster' ? [new Cluster([...nodes], options)] : nodes.map((node) => new Redis({ ...node, ...options }));
  await Promise.all(clients.map((client) => client.ping()));
  return clients as [Client, ...Client[]];
}
