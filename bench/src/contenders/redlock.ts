import Redlock, { ExecutionError, type Settings } from 'redlock';
import { connect } from './clients.js';
import { ignoringBusy, LEASE, type Lock, type Open, type Setting, severalKeys, WAIT } from './contender.js';

const isBusy = (error: unknown): boolean => error instanceof ExecutionError;

/** The jitter stays half of the delay, as it is by default. */
export const redlockSettings = ({ retry }: Setting): Partial<Settings> =>
  retry === undefined ? {} : { retryDelay: retry, retryJitter: retry / 2, retryCount: WAIT / retry };

export const open: Open = async (target, setting) => {
  const clients = await connect(target, setting);
  // `acquire` and `release` are its fastest way: `using` adds a timer and an AbortController.
  const lockWith = (settings: Partial<Settings>, keysOf = (key: string): string[] => [key]): Lock => {
    const redlock = new Redlock(clients, settings);
    return async (key, section) => {
      const lock = await redlock.acquire(keysOf(key), LEASE);
      await section();
      await lock.release();
    };
  };
  return {
    isBusy,
    locks: {
      exclusive: lockWith(redlockSettings(setting)),
      several: lockWith(redlockSettings(setting), severalKeys),
      once: ignoringBusy(lockWith({ retryCount: 0 }), isBusy),
    },
  };
};
