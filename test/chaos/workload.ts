export type Mode = 'read' | 'write';

/** With whom a lock may be shared. */
export interface Share {
  mode?: Mode;
  limit?: number;
  permits?: number;
}

/** One way of using locks. Every worker runs every job. */
export interface Job {
  name: string;
  /** Callers in each worker. */
  callers: number;
  /** Each acquisition takes `keysPerLock` (default 1) of these, in any order. */
  keys: string[];
  keysPerLock?: number;
  /** Each acquisition takes one of these. Default: an exclusive lock. */
  shares?: Share[];
  /** Each acquisition takes one of these. Default: TTL. */
  ttls?: number[];
  /** Once inside, the holder extends its lease to this. */
  extendTo?: number;
  cooldown?: number;
  /** Holders mostly hand the lock over, and callers of every worker race for the receipts, new and old. */
  handsOver?: boolean;
  /** A caller asks again at once, this many times in a row. */
  loops?: number;
  /** Nobody else wants its keys, so a gap between its entries is an outage. */
  isProbe?: boolean;
  /** Its lease is too long to wait out after each fault, so no progress is demanded of it. */
  isOptional?: boolean;
  /**
   * The holder stays inside from before a fault until locking has resumed, unless it is told to leave. A lock that is
   * forgotten in a fault shows only if someone is still inside when the next holder enters.
   */
  lingers?: boolean;
}

export const TTL = 1000;
export const LONG_TTL = 3000;
/** Above the default `heartbeatTimeout`, which it therefore raises. */
export const LONGEST_TTL = 12_000;

const numbered = (name: string, count: number): string[] => Array.from({ length: count }, (_, n) => `${name}:${n}`);

const WRITE: Share = {};
const READ: Share = { mode: 'read' };
const WEIGHTS: Share[] = [1, 1, 2, 3, 5].map((permits) => ({ limit: 5, permits }));
const LIMITS: Share[] = [{ limit: 2 }, { limit: 4 }, { limit: 4, permits: 2 }];

/** Hash tags that a Cluster of three first puts on different shards. */
const SHARD_TAGS = ['{a}', '{b}', '{c}'];

const JOBS: Job[] = [
  { name: 'hot key', callers: 4, keys: ['hot'] },
  { name: 'many keys', callers: 48, keys: numbered('item', 1000) },
  { name: 'mixed ttls', callers: 2, keys: numbered('invoice', 4), ttls: [TTL / 4, TTL, LONG_TTL] },
  { name: 'transfer', callers: 2, keys: numbered('account', 6), keysPerLock: 2 },
  { name: 'read-write', callers: 3, keys: ['catalog'], shares: [READ, READ, READ, WRITE] },
  { name: 'semaphore', callers: 3, keys: ['pool'], shares: [{ limit: 3 }] },
  { name: 'weights', callers: 2, keys: ['memory'], shares: [...WEIGHTS, WRITE] },
  { name: 'mixed limits', callers: 2, keys: ['uploads'], shares: LIMITS },
  { name: 'loop', callers: 1, keys: ['counter'], loops: 20 },
  { name: 'semaphore loop', callers: 2, keys: ['sockets'], shares: [{ limit: 2 }], loops: 20 },
  { name: 'cooldown', callers: 1, keys: numbered('form', 8), ttls: [LONG_TTL], cooldown: TTL / 4 },
  { name: 'hand-over', callers: 2, keys: numbered('seat', 3), handsOver: true },
  { name: 'hand-over of two', callers: 1, keys: numbered('berth', 4), keysPerLock: 2, handsOver: true },
  ...SHARD_TAGS.map((tag) => ({ name: `probe ${tag}`, callers: 2, keys: numbered(`${tag}probe`, 5000), isProbe: true })),
  { name: 'lingering', callers: 1, keys: ['report'], lingers: true },
  { name: 'lingering mixed ttls', callers: 1, keys: ['backup'], ttls: [TTL / 2, LONG_TTL], lingers: true },
  { name: 'lingering extended', callers: 1, keys: ['import'], ttls: [TTL / 2], extendTo: LONG_TTL, lingers: true },
  { name: 'lingering far extended', callers: 1, keys: ['export'], extendTo: LONGEST_TTL, lingers: true, isOptional: true },
  { name: 'lingering transfer', callers: 1, keys: numbered('vault', 3), keysPerLock: 2, lingers: true },
  { name: 'lingering read-write', callers: 1, keys: ['archive'], shares: [READ, WRITE], lingers: true },
  { name: 'lingering semaphore', callers: 1, keys: ['licences'], shares: [{ limit: 2 }], lingers: true },
  { name: 'lingering weights', callers: 1, keys: ['disks'], shares: WEIGHTS, lingers: true },
  { name: 'lingering mixed limits', callers: 2, keys: ['lanes'], shares: LIMITS, lingers: true },
  { name: 'lingering hand-over', callers: 1, keys: ['booking'], handsOver: true, lingers: true },
];

export const LINGERING_KEYS = JOBS.filter((job) => job.lingers).flatMap((job) => job.keys);

/** A quorum refuses semaphores. */
export function jobsFor(topology: string): Job[] {
  return JOBS.filter((job) => topology !== 'quorum' || !job.shares?.some((share) => share.limit));
}
