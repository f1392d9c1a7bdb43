export type Mode = 'read' | 'write';

/** One way of using locks. Every worker runs every job. */
export interface Job {
  name: string;
  /** Callers in each worker. */
  callers: number;
  /** Each acquisition takes `keysPerLock` (default 1) of these, in any order. */
  keys: string[];
  keysPerLock?: number;
  /** Each acquisition takes one of these. Default: write. */
  modes?: Mode[];
  limit?: number;
  ttl: number;
  /**
   * The holder stays inside from before a fault until locking has resumed, unless it is told to leave. A lock that is
   * forgotten in a fault shows only if someone is still inside when the next holder enters.
   */
  lingers?: boolean;
}

export const TTL = 1000;
/** Longer than the 2 s for which a new server is distrusted in any case, so that more than that pause is tested. */
export const LONG_TTL = 3000;

const numbered = (name: string, count: number): string[] => Array.from({ length: count }, (_, n) => `${name}:${n}`);

const JOBS: Job[] = [
  { name: 'hot key', callers: 4, keys: ['hot'], ttl: TTL },
  { name: 'many keys', callers: 48, keys: numbered('item', 1000), ttl: TTL },
  { name: 'long lease', callers: 2, keys: numbered('invoice', 6), ttl: LONG_TTL },
  { name: 'transfer', callers: 2, keys: numbered('account', 6), keysPerLock: 2, ttl: TTL },
  { name: 'read-write', callers: 3, keys: ['catalog'], modes: ['read', 'read', 'read', 'write'], ttl: TTL },
  { name: 'semaphore', callers: 3, keys: ['pool'], limit: 3, ttl: TTL },
  { name: 'lingering', callers: 1, keys: ['report'], ttl: TTL, lingers: true },
  { name: 'lingering long lease', callers: 1, keys: ['backup'], ttl: LONG_TTL, lingers: true },
  { name: 'lingering transfer', callers: 1, keys: numbered('vault', 3), keysPerLock: 2, ttl: TTL, lingers: true },
  { name: 'lingering read-write', callers: 1, keys: ['archive'], modes: ['read', 'write'], ttl: TTL, lingers: true },
  { name: 'lingering semaphore', callers: 1, keys: ['licences'], limit: 2, ttl: TTL, lingers: true },
];

export const LINGERING_KEYS = JOBS.filter((job) => job.lingers).flatMap((job) => job.keys);

/** A quorum refuses semaphores. */
export function jobsFor(topology: string): Job[] {
  return JOBS.filter((job) => topology !== 'quorum' || job.limit === undefined);
}
