import { Mutex, RedlockMutex, Semaphore, TimeoutError } from 'redis-semaphore';
import { connect } from './clients.js';
import { ignoringBusy, type Lock, type Open, PERMITS } from './contender.js';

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
      once: ignoringBusy(
        lockWith((key) => new Mutex(client, key, oneAttempt)),
        isBusy,
      ),
    },
  };
};
