import { MultiSemaphore, Mutex, RedlockMutex, Semaphore, TimeoutError } from 'redis-semaphore';
import { connect } from './clients.js';
import { ignoringBusy, type Lock, type Open, PERMITS, WEIGHT } from './contender.js';

const isBusy = (error: unknown): boolean => error instanceof TimeoutError;

/** An instance carries its owner's identifier, so each acquisition needs a new one. */
const lockWith =
  (create: (key: string) => Mutex | RedlockMutex): Lock =>
  async (key, section) => {
    const lock = create(key);
    await lock.acquire();
    await section();
    await lock.release();
  };

export const open: Open = async (target, setting) => {
  const clients = await connect(target, setting);
  const [client] = clients;
  const options = { retryInterval: setting.retry };
  // It sleeps for the retry interval even after its last attempt.
  const oneAttempt = { acquireAttemptsLimit: 1, retryInterval: 0 };
  return {
    isBusy,
    locks: {
      exclusive: lockWith((key) =>
        target.kind === 'quorum' ? new RedlockMutex(clients, key, options) : new Mutex(client, key, options),
      ),
      semaphore: lockWith((key) => new Semaphore(client, key, PERMITS, options)),
      weighted: lockWith((key) => new MultiSemaphore(client, key, PERMITS, WEIGHT, options)),
      // Its own way to pass a lock on: the next holder is given the identifier, and nothing makes it the only one.
      async transfer(key, section) {
        const first = new Mutex(client, key, { refreshInterval: 0 });
        await first.acquire();
        const next = new Mutex(client, key, { identifier: first.identifier, acquiredExternally: true });
        await next.acquire();
        await section();
        await next.release();
      },
      once: ignoringBusy(
        lockWith((key) => new Mutex(client, key, oneAttempt)),
        isBusy,
      ),
    },
  };
};
