import { clearInterval, setInterval } from 'node:timers';
import type { RedisOptions } from 'ioredis';
import { now } from '../../core/runtime/clock.js';
import { detached } from '../../core/runtime/detached.js';
import { Batcher } from './protocol/batcher.js';
import { Dispatcher, type Sender } from './protocol/dispatcher.js';
import { Guards, type GuardContext } from './guards/guards.js';
import type { Witness } from './guards/replica-acks.js';
import { Sweeper } from './guards/sweeper.js';
import { Link } from './connection/link.js';
import type { Operation } from './protocol/operation.js';
import { isDenied, TransientError } from './connection/redis-error.js';

const HEARTBEAT = 1000;

export interface PrimaryContext extends GuardContext, Sender {
  readonly prefix: string;
}

export interface PrimaryPlace {
  /** Where this primary is now. */
  target(): RedisOptions | undefined;
  readonly witness?: Witness;
  /** A hint that the primary may be elsewhere. */
  unreachable?(): void;
}

/** The primary of one set of keys, whichever server that is at present. */
export class Primary {
  readonly link: Link;
  readonly guards: Guards;
  private readonly batcher: Batcher;
  private readonly sweeper: Sweeper;
  private readonly closed = new AbortController();
  private readonly heartbeat = detached(() => setInterval(() => void this.beat(), HEARTBEAT).unref());
  private outage = false;

  constructor(
    place: PrimaryPlace,
    private readonly context: PrimaryContext,
  ) {
    const { client } = context;
    const link = (this.link = new Link({
      target: () => place.target(),
      greet: (socket) => this.guards.greet(socket, this.outage),
      up: () => {
        this.outage = false;
        client.wakeAll();
      },
      down: (error) => {
        if (!this.outage && !(error instanceof TransientError)) client.logger.warn(`Redis is unavailable: ${error.message}`);
        this.outage = true;
        place.unreachable?.();
      },
    }));
    this.guards = new Guards(link, place.witness, this.closed.signal, context);
    this.sweeper = new Sweeper(context.prefix);
    const dispatcher = new Dispatcher(link, this.guards, context);
    this.batcher = new Batcher((operations) => dispatcher.send(operations), link);
  }

  submit(operation: Operation): void {
    this.batcher.add(operation);
  }

  /** Why no lock can be granted now, if so. */
  problem(): Error | undefined {
    return this.link.client ? this.guards.pause(0, now()) : this.link.error;
  }

  /** Connects to the place's target again, because that has changed. */
  move(): void {
    this.guards.grace.expectAnotherServer();
    this.link.drop(new TransientError('Redis is failing over'));
  }

  close(): void {
    this.closed.abort();
    clearInterval(this.heartbeat);
    this.link.close();
  }

  private async beat(): Promise<void> {
    const { link, guards } = this;
    const socket = link.client;
    if (!socket) return;
    await link.request(() => guards.probe(socket)).catch((error: Error) => link.client === socket && link.drop(error));
    if (guards.eviction.allowsTtl) return;
    await this.sweeper
      .step(link, (operation) => this.submit(operation))
      .catch((error: Error) => {
        if (isDenied(error))
          this.context.warnOnce('Redis does not offer SCAN, so keys that crashed holders leave will stay');
      });
  }
}
