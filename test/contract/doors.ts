import { Injectable } from '@nestjs/common';
import { Locked, type LockHandle, type LockService } from 'nestjs-redis-lock';

type Key = string | string[];
type Work<T> = () => Promise<T>;

/** The options of each kind of lock, given once so that both doors ask for the same thing. */
export const KINDS = {
  write: {},
  read: { mode: 'read' },
  twoPermits: { limit: 2 },
  minHold: { minHold: 1200, wait: 0 },
  maxHold: { maxHold: 400 },
} as const;

const key = ([name]: [Key, ...unknown[]]): Key => name;

@Injectable()
export class Decorated {
  @Locked({ key, ...KINDS.write })
  async write(_key: Key, work: Work<unknown>): Promise<unknown> {
    return work();
  }

  @Locked({ key, ...KINDS.read })
  async read(_key: Key, work: Work<unknown>): Promise<unknown> {
    return work();
  }

  @Locked({ key, ...KINDS.twoPermits })
  async twoPermits(_key: Key, work: Work<unknown>): Promise<unknown> {
    return work();
  }

  @Locked({ key, ...KINDS.minHold })
  async minHold(_key: Key, work: Work<unknown>): Promise<unknown> {
    return work();
  }

  @Locked({ key, ...KINDS.maxHold })
  async maxHold(_key: Key, work: Work<unknown>): Promise<unknown> {
    return work();
  }

  @Locked({ key, minHold: KINDS.minHold.minHold, onBusy: 'skip' })
  async tick(_key: Key, work: Work<unknown>): Promise<unknown> {
    return work();
  }
}

/** One running copy of an app. */
export interface Instance {
  readonly locks: LockService;
  readonly decorated: Decorated;
  close(): Promise<void>;
}

export type Door = (
  instance: Instance,
  kind: keyof typeof KINDS,
  key: Key,
  work: (lock: LockHandle) => Promise<unknown>,
) => Promise<unknown>;

/** The two ways to run work under a lock, for `describe.each`. */
export const DOORS: [name: string, enter: Door][] = [
  ['withLock', ({ locks }, kind, name, work) => locks.withLock(name, KINDS[kind], work)],
  ['@Locked', ({ locks, decorated }, kind, name, work) => decorated[kind](name, () => work(locks.current()!))],
];
