import { BARE, type Entry, LOCK_PEERS, NO_LOCK, OURS, rivals, unpipelined } from '../contenders/entries.js';
import type { Remote } from '../harness/remote.js';
import { commandsDuring, roundTrip } from '../harness/servers.js';
import { count, MEASURES, milliseconds } from '../report/format.js';
import type { ScaleWorker } from '../workers/scale.worker.js';
import { comparison } from './comparison.js';
import { flashSale } from './http-load.js';
import { lockLoad } from './lock-load.js';
import { nextEntry } from './next-entry.js';
import { headingsOf, type Scenario } from './scenario.js';
import { solo } from './solo.js';

const REENTRIES = 10_000;

const UNCONTENDED: readonly Entry[] = [OURS, ...rivals(LOCK_PEERS, false), ...BARE];
export const WAITING: readonly Entry[] = [OURS, ...rivals(LOCK_PEERS, true)];
const CONTENDED: readonly Entry[] = [...WAITING, NO_LOCK];
export const MANY_KEYS = { work: 'own-key', callers: 200 } as const;
export const HOT_KEY = { work: 'hot-key', processes: 4, callers: 25 } as const;
export const LONE = { work: 'own-key', callers: 1 } as const;

const main = headingsOf('main');

const withRoundTrip = (scenario: Scenario): Scenario => ({
  ...scenario,
  async run(site, options) {
    const outcome = await scenario.run(site, options);
    const trip = { measure: 'measured round trip', ours: milliseconds(await roundTrip(site, 300)) };
    return { ...outcome, findings: [...outcome.findings, trip] };
  },
});

const reentry = solo(main('reentry', 'Re-entry'), ({ site, withProcess }) =>
  withProcess('scale', 'loop', async (worker: Remote<ScaleWorker>) => {
    // The outer hold's own commands are those of a hold with no re-entry.
    const outer = await commandsDuring(site, () => worker.call('reenter', 'reentry:none', 0));
    const commands = (await commandsDuring(site, () => worker.call('reenter', 'reentry:many', REENTRIES))) - outer;
    const target = { text: 'none', met: commands === 0 };
    return [
      { measure: `Redis commands for ${count(REENTRIES)}`, ours: count(commands), target },
      { measure: MEASURES.rate, ours: count(await worker.call('reenter', 'reentry:timed', 10 * REENTRIES)) },
    ];
  }),
);

export const MAIN_GROUP: readonly Scenario[] = [
  comparison(main('many-keys', '200 callers, a key each'), [['rate', 3]], lockLoad(MANY_KEYS, UNCONTENDED)),
  comparison(
    main('hot-key', 'One hot key, 4 processes of 25 callers'),
    [['rate', 2], ['p99', 10]],
    lockLoad(HOT_KEY, CONTENDED),
  ),
  comparison(
    main('fairness', 'One hot key, 4 processes of 1 caller'),
    [['rate', 1.5], ['worst', 3]],
    lockLoad({ ...HOT_KEY, callers: 1 }, CONTENDED),
  ),
  comparison(
    main('semaphore', '10 permits, 4 processes of 25 callers'),
    [['rate', 1.5], ['p99', 3]],
    lockLoad({ ...HOT_KEY, work: 'semaphore' }, [OURS, ...rivals(['redis-semaphore'], true)]),
  ),
  comparison(
    main('several-keys', '200 callers, 3 keys each'),
    [['rate', 2]],
    lockLoad({ ...MANY_KEYS, work: 'own-keys' }, [OURS, ...rivals(['redlock', 'redlock-universal'], false)]),
  ),
  comparison(main('replica-lone', 'A lone caller, with a replica', 'replicated'), [['rate', 0.85]], lockLoad(LONE, UNCONTENDED)),
  withRoundTrip(comparison(main('lone', 'A lone caller on loopback'), [['rate', 0.85]], lockLoad(LONE, UNCONTENDED))),
  withRoundTrip(
    comparison(main('lone-1ms', 'A lone caller, 1 ms away', 'delayed'), [['rate', 0.95]], lockLoad(LONE, UNCONTENDED)),
  ),
  comparison(main('flash-sale', 'Flash sale over HTTP, by decorator'), [['rate', 3], ['p99', 10]], flashSale),
  nextEntry(main('next-entry', 'Release to next entry, 1 ms away', 'delayed'), unpipelined(WAITING), 3),
  comparison(
    main('cluster', '200 callers on a Cluster of 3', 'cluster'),
    [['rate', 1.8]],
    lockLoad(MANY_KEYS, [OURS, ...rivals(LOCK_PEERS, false)]),
  ),
  comparison(
    main('quorum', '200 callers on a quorum of 3', 'quorum'),
    [['rate', 1.8]],
    lockLoad(MANY_KEYS, [OURS, ...rivals(['redis-semaphore', 'redlock', 'redlock-universal'], false)]),
  ),
  reentry,
  comparison(
    main('decorator', '@Locked against withLock'),
    [['rate', 0.9]],
    lockLoad(MANY_KEYS, [
      { ...OURS, setting: { decorator: true } },
      { ...OURS, role: 'rival' },
    ]),
  ),
];
