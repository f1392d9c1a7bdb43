import { clearInterval, setInterval } from 'node:timers';
import type { RedisOptions } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { VOTE_TTL } from '../guards/grace.js';
import { Link } from '../connection/link.js';
import type { Primary } from '../primary.js';
import { readInfo } from '../server-report.js';
import type { Topology, TopologyHost } from './topology.js';

/** For this long after a replica falls silent, it may turn out to have been promoted. */
const SUSPICION = 300_000;

/** One address, behind which a managed service may swap the server. */
export class SingleTopology implements Topology {
  readonly primaries: readonly [Primary];
  private readonly watcher = setInterval(() => this.watch(), VOTE_TTL).unref();
  private redial: Link | undefined;

  constructor(
    private readonly options: RedisOptions,
    private readonly host: TopologyHost,
  ) {
    this.primaries = [host.openPrimary({ target: () => options })];
  }

  route(): Primary {
    return this.primaries[0];
  }

  anyServer(): RedisOptions {
    return this.options;
  }

  close(): void {
    clearInterval(this.watcher);
    this.redial?.close();
    this.primaries[0].close();
  }

  /** An open socket stays with the old primary when the address moves, so a new one asks who answers there now. */
  private watch(): void {
    const [primary] = this.primaries;
    const { link, guards } = primary;
    const socket = link.client;
    if (this.redial || !socket || now() > (guards.acks.droppedAt ?? -Infinity) + SUSPICION) return;
    const finish = (): void => {
      this.redial?.close();
      this.redial = undefined;
    };
    this.redial = new Link({
      target: () => this.options,
      greet: async (other) => {
        if ((await readInfo(other)).get('run_id') === guards.runId || link.client !== socket) return;
        primary.move();
        this.host.serverMoved();
      },
      up: finish,
      down: finish,
    });
  }
}
