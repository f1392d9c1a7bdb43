import { clearInterval, setInterval } from 'node:timers';
import { RESERVED } from '../../../core/api/lock-key.js';
import { PING } from '../../../core/store/timing.js';
import type { Target } from './dial.js';
import { Link } from './link.js';
import { isDenied, TransientError } from './redis-error.js';

export interface Listener {
  readonly prefix: string;
  readonly clientName: string;
  target(): Target | undefined;
  wake(key: string, id: number): void;
  /** The roster with this key has changed. Without a key, the primary itself may have. */
  hint(home: string): void;
  warnOnce(message: string): void;
}

/** Listens on this client's channel and the roster's, from the start, so that no release can fall before a subscription. */
export class WakeUps {
  private readonly link: Link;
  private readonly pinger = setInterval(() => this.link.request((socket) => socket.ping()).catch(() => {}), PING).unref();
  private denied = false;

  constructor(listener: Listener) {
    const { prefix, clientName } = listener;
    const own = prefix + clientName;
    this.link = new Link({
      subscribes: true,
      target: () => listener.target(),
      greet: async (socket) => {
        socket.on('message', (channel: string, message: string) => {
          if (channel !== own) return listener.hint(message);
          const gap = message.indexOf(' ');
          listener.wake(message.slice(gap + 1 + prefix.length), parseInt(message));
        });
        await socket.subscribe(own, prefix + RESERVED).catch((error: Error) => {
          if (!isDenied(error)) throw error;
          listener.warnOnce(`Redis denies pub/sub on ${prefix}*, so waiters poll and enter a little later`);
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
