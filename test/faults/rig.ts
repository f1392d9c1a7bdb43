import { test } from '@jest/globals';
import { type ModuleOptions, startApp, type TestApp } from '../support/app.js';
import { type FaultProxy, startProxy } from '../support/proxy.js';
import { startServer, type TestServer } from '../support/server.js';
import type { Route, Topology } from '../support/topology.js';
import { startWorker, type Worker } from '../support/worker.js';

/** Starts what one test needs, and ends it all afterwards, last first. */
export class Rig {
  private readonly endings: (() => unknown)[] = [];

  defer(ending: () => unknown): void {
    this.endings.unshift(ending);
  }

  async own<T extends { stop(): Promise<void> }>(starting: Promise<T>): Promise<T> {
    const started = await starting;
    this.defer(() => started.stop());
    return started;
  }

  server(...args: string[]): Promise<TestServer> {
    return this.own(startServer(args));
  }

  proxy(server: { port: number }): Promise<FaultProxy> {
    return this.own(startProxy(server));
  }

  /** An app in this process. It does not wait at the end for the locks that a test leaves held. */
  async app(options: ModuleOptions, logs?: string[]): Promise<TestApp> {
    const app = await startApp({ shutdownTimeout: 1, ...options }, logs);
    this.defer(() => app.close());
    return app;
  }

  /** Two apps' `LockService`s, booted side by side. */
  async pair(first: ModuleOptions, second = first): Promise<[TestApp['locks'], TestApp['locks']]> {
    const [a, b] = await Promise.all([this.app(first), this.app(second)]);
    return [a.locks, b.locks];
  }

  /** A proxy in front of each server, and the options that lead through them. */
  async proxied(
    topology: Topology,
    route: Route = ({ port }) => port,
  ): Promise<{ options: ModuleOptions; proxies: Map<TestServer, FaultProxy> }> {
    const proxies = new Map<TestServer, FaultProxy>();
    for (const server of topology.servers) proxies.set(server, await this.proxy({ port: route(server) }));
    return { options: topology.optionsVia((server) => proxies.get(server)!.port), proxies };
  }

  async worker(options: ModuleOptions): Promise<Worker> {
    const worker = await startWorker(options);
    this.defer(() => worker.kill());
    return worker;
  }

  async end(): Promise<void> {
    for (const ending of this.endings) await ending();
  }
}

const TRIES = 3;

class TooSlowError extends Error {}

/**
 * A limit on a time or a load. A busy machine can break one by chance, so the scenario gets more tries, and a product
 * that is too slow fails them all. No other failure is tried again, so check limits last.
 */
export function expectUnder(limit: number, figures: Record<string, number>): void {
  const over = Object.entries(figures).filter(([, figure]) => !(figure < limit));
  if (over.length > 0) throw new TooSlowError(`Not under ${limit}: ${over.map((entry) => entry.join(' is ')).join(', ')}`);
}

/** A test with a rig of its own. Such tests mostly wait, so those of a file run side by side. */
export function scenario(name: string, body: (rig: Rig) => Promise<void>): void {
  const run = async (tries: number): Promise<void> => {
    const rig = new Rig();
    try {
      await body(rig).finally(() => rig.end());
    } catch (error) {
      if (!(error instanceof TooSlowError) || tries === 1) throw error;
      process.stderr.write(`Trying again: ${name}. ${error.message}\n`);
      await run(tries - 1);
    }
  };
  test.concurrent(name, () => run(TRIES), 180_000);
}
