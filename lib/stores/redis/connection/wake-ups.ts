import { clearInterval, setInterval } from 'node:timers';
import type { RedisOptions } from 'ioredis';
import { Link } from './link.js';
import { ignore } from '../protocol/operation.js';
import type { PrimaryContext } from '../primary.js';
import { isDenied, TransientError } from './redis-error.js';

/** An idle subscriber would never notice a half-open socket. */
const PING = 2000;

/** Listens on this client's one channel, from the start, so that no release can fall before a subscription. */
export class WakeUps {
  private readonly link: Link;
  private readonly pinger = setInterval(() => this.link.request((socket) => socket.ping()).catch(ignore), PING).unref();
  private denied = false;

  constructor(target: () => RedisOptions | undefined, { client, channels, prefix, warnOnce }: PrimaryContext) {
    this.link = new Link({
      target,
      greet: async (socket) => {
        socket.on('message', (_: string, message: string) => {
          const gap = message.indexOf(' ');
          client.wake(message.slice(gap + 1 + prefix.length), Number(message.slice(0, gap)));
        });
        await socket.subscribe(channels + client.name).catch((error: Error) => {
          if (!isDenied(error)) throw error;
          warnOnce(`Redis denies pub/sub on ${channels}*, so waiters poll and enter a little later`);
          this.denied = true;
          this.close();
        });
      },
    });
  }

  /** Whether the first attempt to subscribe is still under way. */
  get starting(): boolean {
    return !this.denied && !this.link.client && this.link.error instanceof TransientError;
  }

  move(): void {
    this.link.drop(new Error('Redis is failing over'));
  }

  close(): void {
    clearInterval(this.pinger);
    this.link.close();
  }
}
