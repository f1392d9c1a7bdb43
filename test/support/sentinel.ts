import type { ModuleOptions } from './app.js';
import { replicate } from './replication.js';
import { startServers, type TestServer } from './server.js';
import { type Route, startPrimary, Topology, type TopologyOptions } from './topology.js';
import { waitFor } from './wait-for.js';

const NAME = 'locks';
const FAILOVER_LIMIT = 40_000;

export class SentinelTopology extends Topology {
  readonly name = NAME;

  constructor(
    servers: TestServer[],
    readonly sentinels: TestServer[],
  ) {
    super(servers);
  }

  optionsVia(route: Route): ModuleOptions {
    const sentinels = this.sentinels.map(({ host, port }) => ({ host, port }));
    return { redis: { name: NAME, sentinels, natMap: this.natMap(route) } };
  }

  /** The primary, once all running Sentinels name the same one. */
  primary(): Promise<TestServer> {
    return waitFor(async () => {
      const addresses = await this.ask<string[]>('GET-MASTER-ADDR-BY-NAME');
      return this.servers.find((server) => addresses.every(([, port]) => Number(port) === server.port));
    }, FAILOVER_LIMIT);
  }

  async replicas(): Promise<TestServer[]> {
    const primary = await this.primary();
    return this.servers.filter((server) => server !== primary);
  }

  /** A planned failover; returns the new primary. The old one takes writes for 8 s or more, until demoted. */
  async failover(): Promise<TestServer> {
    const old = await this.primary();
    await waitFor(() => this.running[0]!.admin.call('SENTINEL', 'FAILOVER', NAME), FAILOVER_LIMIT);
    return this.successorOf(old);
  }

  /** Waits for the failover that follows when `old` is killed or frozen; returns the new primary. */
  successorOf(old: TestServer): Promise<TestServer> {
    return waitFor(async () => {
      const primary = await this.primary();
      return primary !== old && primary;
    }, FAILOVER_LIMIT);
  }

  /** Makes every running server follow the primary now, which Sentinel would do only after many seconds. */
  async settle(): Promise<void> {
    await waitFor(async () => {
      // A Sentinel whose promoted replica dies before its failover has ended names that replica for good.
      if (!(await this.isCalm())) return false;
      const primary = await this.primary();
      const others = this.servers.filter((server) => server !== primary && server.state === 'up');
      await Promise.all(others.map((server) => replicate(server, primary)));
      return (await this.isCalm()) && (await this.primary()) === primary;
    }, FAILOVER_LIMIT);
  }

  /** Sends `SENTINEL <command> <name> ...` to each running Sentinel. */
  ask<T>(command: string, ...args: (string | number)[]): Promise<T[]> {
    return Promise.all(this.running.map(({ admin }) => admin.call('SENTINEL', command, NAME, ...args) as Promise<T>));
  }

  override async stop(): Promise<void> {
    await Promise.all([super.stop(), ...this.sentinels.map((sentinel) => sentinel.stop())]);
  }

  /** No Sentinel doubts the primary or is in the middle of a failover. */
  private async isCalm(): Promise<boolean> {
    const views = await Promise.all(this.running.map(({ admin }) => admin.call('SENTINEL', 'MASTER', NAME)));
    return (views as string[][]).every((fields) => fields[fields.indexOf('flags') + 1] === 'master');
  }

  private get running(): TestServer[] {
    return this.sentinels.filter((sentinel) => sentinel.state === 'up');
  }
}

export interface SentinelOptions extends TopologyOptions {
  /** Milliseconds of silence after which a server counts as down. */
  downAfter?: number;
}

/** A primary, by default with one replica, and three Sentinels that are ready to fail over. */
export async function startSentinel(options: SentinelOptions = {}): Promise<SentinelTopology> {
  const { replicas = 1, args, downAfter = 1000 } = options;
  const [data, sentinels] = await Promise.all([startPrimary({ replicas, args }), startServers(3, ['--sentinel'])]);
  const topology = new SentinelTopology(data.servers, sentinels);
  const { host, port, admin } = data.primary;
  await topology.ask('MONITOR', host, port, 2);
  await topology.ask('SET', 'down-after-milliseconds', downAfter, 'failover-timeout', 3000);
  if (admin.options.password) await topology.ask('SET', 'auth-pass', admin.options.password);
  await waitFor(async () => {
    const views = await Promise.all(sentinels.map((sentinel) => sentinel.info('sentinel')));
    return views.every((view) => view.master0?.endsWith(`slaves=${replicas},sentinels=3`));
  });
  return topology;
}
