import { type Entry, LOCK_PEERS, NO_LOCK, OURS, rivals, unpipelined } from '../contenders/entries.js';
import { comparison, type Goals } from './comparison.js';
import { unlockedRoute } from './http-load.js';
import { type LockLoad, lockLoad } from './lock-load.js';
import { HOT_KEY, MANY_KEYS, WAITING } from './main-group.js';
import { nextEntry } from './next-entry.js';
import { type Heading, headingsOf, type Scenario } from './scenario.js';

/** node-redisson is left out to save time: it needs three round trips where the others need two. */
const UNCONTENDED: readonly Entry[] = [OURS, ...rivals(['redis-semaphore', 'redlock', 'redlock-universal'], false)];

const CONTENDED: readonly Entry[] = [...unpipelined(WAITING), NO_LOCK];

const SEMAPHORES: readonly Entry[] = [OURS, ...rivals(['redis-semaphore'], true)];

const wide = headingsOf('wide');

const heldFor = (hold: number, callers: number): LockLoad => ({ work: 'hot-key', processes: 2, callers, hold });

function variation(heading: Heading, load: LockLoad, entries: readonly Entry[] = UNCONTENDED): Scenario {
  const goals: Goals = load.processes ? [['rate'], ['p99']] : [['rate']];
  return comparison(heading, goals, lockLoad(load, entries));
}

export const WIDE_GROUP: readonly Scenario[] = [
  // No peer has a read lock.
  variation(wide('read', 'One key, 4 processes of 25 readers'), { ...HOT_KEY, work: 'read' }, [OURS]),
  variation(wide('read-write', 'The same with 3 writers in each 25'), { ...HOT_KEY, work: 'read-write' }, [OURS]),
  variation(wide('semaphore-few', '10 permits, 3 processes of 5 callers'), { work: 'semaphore', processes: 3, callers: 5 }, SEMAPHORES),
  variation(wide('weighted', '3 of 10 permits, 4 processes of 25 callers'), { ...HOT_KEY, work: 'weighted' }, SEMAPHORES),
  variation(wide('hand-over', '200 callers hand over and resume'), { ...MANY_KEYS, work: 'transfer' }, [
    OURS,
    ...rivals(['redis-semaphore'], false),
  ]),
  variation(wide('cooldown', '200 callers, new keys that cool down'), { ...MANY_KEYS, work: 'cooldown' }, [OURS]),
  variation(wide('try-busy', '200 callers try a busy key'), { ...MANY_KEYS, work: 'busy-key' }, [
    OURS,
    ...rivals(LOCK_PEERS, false),
  ]),
  variation(wide('replica', '200 callers, with a replica', 'replicated'), MANY_KEYS),
  comparison(wide('interceptor', 'A route with no lock, with and without our module'), [['rate']], unlockedRoute),
  // redlock-universal refuses keys of more than 512 characters.
  variation(wide('long-keys', '200 callers, keys of 500 characters'), { ...MANY_KEYS, keyLength: 500 }),
  variation(wide('10-callers', '10 callers, a key each'), { ...MANY_KEYS, callers: 10 }),
  variation(wide('2000-callers', '2,000 callers, a key each'), { ...MANY_KEYS, callers: 2000 }),
  variation(wide('hold-1ms', '200 callers, a key each, held 1 ms'), { ...MANY_KEYS, hold: 1 }),
  variation(wide('hold-20ms', '200 callers, a key each, held 20 ms'), { ...MANY_KEYS, hold: 20 }),
  variation(wide('hot-1ms', 'One key held 1 ms, 2 processes of 10'), heldFor(1, 10), CONTENDED),
  variation(wide('hot-20ms', 'One key held 20 ms, 2 processes of 3'), heldFor(20, 3), CONTENDED),
  nextEntry(wide('next-entry-local', 'Release to next entry on loopback'), [OURS]),
];
