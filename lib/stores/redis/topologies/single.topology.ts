import type { RedisOptions } from 'ioredis';
import type { Topology, TopologyHost } from './topology.js';

export function singleTopology(options: RedisOptions, host: TopologyHost): Topology {
  const primary = host.openPrimary({ target: () => options });
  return { primaries: [primary], route: () => primary, anyServer: () => options, close: () => primary.close() };
}
