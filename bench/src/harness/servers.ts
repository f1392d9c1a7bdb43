import { setTimeout as sleep } from 'node:timers/promises';
import type * as Clusters from '../../../test/support/cluster.js';
import type { TestServer } from '../../../test/support/server.js';
import type * as Topologies from '../../../test/support/topology.js';
import { type Client, connect } from '../contenders/clients.js';
import type { Target } from '../contenders/contender.js';
import type { ProxyWorker } from '../workers/proxy.worker.js';
import { now } from './clock.js';
import { Remote } from './remote.js';
import { importBuilt } from './root-package.js';
import { median } from './statistics.js';

const { startPrimary, startQuorum } = await importBuilt<typeof Topologies>('build/test/support/topology.js');
const { startCluster } = await importBuilt<typeof Clusters>('build/test/support/cluster.js');

/** Ms each way. The proxy's naps and two more hops on loopback make up the rest of 1 ms. */
const ONE_WAY_DELAY = 0.4;

const ROSTER = '__roster__';

export type SiteName = 'loopback' | 'delayed' | 'replicated' | 'cluster' | 'quorum';

/** Servers to measure against. */
export interface Site {
  readonly target: Target;
  /** Reaches the data by the same way as the contenders. */
  readonly data: Client;
  readonly primary: TestServer;
  stop(): Promise<void>;
}

const STARTERS: Record<SiteName, () => Promise<Topologies.Topology>> = {
  loopback: startPrimary,
  delayed: startPrimary,
  replicated: () => startPrimary({ replicas: 1 }),
  cluster: () => startCluster({ nodeTimeout: 15_000 }),
  quorum: startQuorum,
};

export async function startSite(name: SiteName): Promise<Site> {
  const topology = await STARTERS[name]();
  const primary = topology.servers[0]!;
  const [first, ...others] = topology.servers.map(({ host, port }) => ({ host, port }));
  const proxy = name === 'delayed' ? new Remote<ProxyWorker>('proxy') : undefined;
  const target: Target =
    name === 'cluster' || name === 'quorum'
      ? { kind: name, nodes: [first!, ...others] }
      : { kind: 'single', nodes: [(await proxy?.call('listen', first!, ONE_WAY_DELAY)) ?? first!] };
  const clients = await connect(target);
  const stop = async (): Promise<void> => {
    for (const client of clients) client.disconnect();
    await Promise.all([proxy?.stop(), topology.stop()]);
  };
  return { target, data: clients[0], primary, stop };
}

/** The median ms of a PING, sent after `pause` ms of quiet: a process that slept answers later than a busy one. */
export async function roundTrip({ data }: Site, pings: number, pause = 0): Promise<number> {
  const times: number[] = [];
  while (times.length < pings) {
    if (pause > 0) await sleep(pause);
    const sent = now();
    await data.ping();
    times.push(now() - sent);
  }
  return median(times);
}

/** The commands on locks that the server ran during `action`, those of scripts included. Heartbeats are left out. */
export async function commandsDuring({ primary }: Site, action: () => Promise<unknown>): Promise<number> {
  const monitor = await primary.admin.monitor();
  let count = 0;
  const ended = new Promise<void>((resolve) => {
    monitor.on('monitor', (_time: string, [name, ...args]: string[]) => {
      if (name === 'echo') resolve();
      if (args.some((arg) => arg.startsWith('lock:') && !arg.includes(ROSTER))) count++;
    });
  });
  await action();
  await Promise.all([primary.admin.echo('end'), ended]);
  monitor.disconnect();
  return count;
}

/** How many keys the server has besides the roster. */
export async function lockKeys({ primary }: Site): Promise<number> {
  return (await primary.admin.keys('*')).filter((key) => !key.includes(ROSTER)).length;
}

/** The share of one core that the server used in the next `ms`. */
export async function cpuDuring({ primary }: Site, ms: number): Promise<number> {
  const used = async (): Promise<number> => {
    const { used_cpu_sys: system, used_cpu_user: user } = await primary.info('cpu');
    return 1000 * (Number(system) + Number(user));
  };
  const [before, began] = [await used(), now()];
  await sleep(ms);
  return ((await used()) - before) / (now() - began);
}
