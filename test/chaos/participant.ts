import { join } from 'node:path';
import { Child } from '../support/child.js';
import { type FaultProxy, startProxy } from '../support/proxy.js';
import type { TestServer } from '../support/server.js';
import type { Topology } from '../support/topology.js';
import type { ChaosCommands, WorkerPlan } from './worker-main.js';

type Plan = Omit<WorkerPlan, 'options' | 'journalPath'>;

/** One instance of an app: a worker process, replaced when it is killed, with its own link to each server. */
export class Participant {
  readonly links = new Map<TestServer, FaultProxy>();
  /** One for each process that it has had. */
  readonly journals: string[] = [];
  /** Under a fault of its own, so that it can be neither asked nor expected to lock. */
  isImpaired = false;
  child!: Child<ChaosCommands>;
  private ofKilled = 0;
  private ofCurrent = 0;

  constructor(
    private readonly plan: Plan,
    private readonly topology: Topology,
    private readonly dir: string,
  ) {}

  get id(): number {
    return this.plan.worker;
  }

  /** As of the last `status()`. */
  get acquisitions(): number {
    return this.ofKilled + this.ofCurrent;
  }

  async start(): Promise<void> {
    for (const server of this.topology.servers) {
      if (!this.links.has(server)) this.links.set(server, await startProxy(server));
    }
    const name = `${this.id}-${this.journals.length}`;
    const journalPath = join(this.dir, name);
    this.journals.push(journalPath);
    [this.ofKilled, this.ofCurrent] = [this.acquisitions, 0];
    const options = this.topology.optionsVia((server) => this.links.get(server)!.port);
    this.child = new Child('chaos/worker-main.js', this.dir);
    await this.child.call('start', { ...this.plan, seed: `${this.plan.seed} ${name}`, options, journalPath });
  }

  async status(): Promise<ReturnType<ChaosCommands['status']>> {
    const status = await this.child.call('status');
    this.ofCurrent = status.acquisitions;
    return status;
  }

  async stop(): Promise<void> {
    await this.child?.kill();
    await Promise.all([...this.links.values()].map((link) => link.stop()));
  }
}
