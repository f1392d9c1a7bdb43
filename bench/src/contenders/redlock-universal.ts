import * as universal from 'redlock-universal';
import { connect } from './clients.js';
import { ignoringBusy, type Lock, type Open, severalKeys, WAIT } from './contender.js';

type Retries = Pick<universal.CreateLockConfig, 'retryAttempts' | 'retryDelay'>;

const isBusy = (error: unknown): boolean => error instanceof universal.LockAcquisitionError;

export const open: Open = async (target, setting) => {
  const adapters = (await connect(target, setting)).map((client) => new universal.IoredisAdapter(client));
  const performance = setting.lean ? 'lean' : 'standard';
  const manager = new universal.LockManager({ nodes: adapters });

  const lockWith = (retries: Retries): Lock => {
    const create = (key: string): universal.Lock =>
      target.kind === 'quorum'
        ? universal.createRedlock({ adapters, key, ...retries })
        : universal.createLock({ adapter: adapters[0]!, key, performance, ...retries });
    // Kept for each key, because a new standard lock begins with a PING.
    const known = new Map<string, universal.Lock>();
    return async (key, section) => {
      let lock = known.get(key);
      if (!lock) known.set(key, (lock = create(key)));
      const handle = await lock.acquire();
      await section();
      await lock.release(handle);
    };
  };

  const { retry } = setting;
  return {
    isBusy,
    locks: {
      exclusive: lockWith(retry === undefined ? {} : { retryDelay: retry, retryAttempts: WAIT / retry }),
      once: ignoringBusy(lockWith({ retryAttempts: 0 }), isBusy),
      async several(key, section) {
        const handles = await manager.acquireBatch(severalKeys(key));
        await section();
        await manager.releaseBatch(handles);
      },
    },
  };
};
