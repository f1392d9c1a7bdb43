import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE } from '../contenders/contender.js';
import { now } from '../harness/clock.js';
import type { Remote } from '../harness/remote.js';
import { commandsDuring, lockKeys } from '../harness/servers.js';
import { bytes, count, milliseconds } from '../report/format.js';
import type { LockWorker } from '../workers/lock.worker.js';
import type { Ending, ScaleWorker } from '../workers/scale.worker.js';
import { fleet } from './fleet.js';
import { type Finding, headingsOf, type Scenario } from './scenario.js';
import { type Solo, solo } from './solo.js';

const FEW = 10_000;
const MANY = 100_000;
const CHURN = 5_000_000;
/** Longer than a lease, so that only the watchdog can have kept the locks. */
const HOLD = LEASE + 1000;
/** Ms: how long the load of waiters on Redis is watched, and when those that time out do so. */
const WATCH = 1000;
const PATIENCE = 2500;
/** How much more one waiter may cost among ten times as many. Quadratic growth would make it 10. */
const LINEAR = 2;
/** How much the load on Redis may differ: a poll more or less falls into the watch. */
const STEADY = 1.5;
/** Bytes that compiled code and buffers may add. A leak of one byte an acquisition is five times as much. */
const HEAP_NOISE = 1_000_000;

const atScale = headingsOf('scale');

const under = (measure: string, value: number, limit: number, show: (value: number) => string): Finding => ({
  measure,
  ours: show(value),
  target: { text: `under ${show(limit)}`, met: value < limit },
});

const none = (measure: string, value: number): Finding => ({
  measure,
  ours: count(value),
  target: { text: 'none', met: value === 0 },
});

const held = solo(atScale('held', 'Locks held at once, past their lease'), async ({ scaled, withProcess }) => {
  const findings: Finding[] = [];
  for (const locks of [scaled(FEW), scaled(MANY)]) {
    const result = await withProcess('scale', String(locks), (worker: Remote<ScaleWorker>) =>
      worker.call('holdMany', locks, HOLD),
    );
    findings.push(
      none(`${count(locks)}: locks lost`, result.lost),
      under(`${count(locks)}: heap a lock`, result.bytes, 2000, bytes),
      under(`${count(locks)}: longest stall`, result.stall, 50, milliseconds),
    );
  }
  return findings;
});

const listing = solo(atScale('list', 'Listing locks'), async ({ site, scaled, withProcess }) => {
  const locks = scaled(MANY);
  const { admin } = site.primary;
  return withProcess('scale', 'list', async (worker: Remote<ScaleWorker>) => {
    await worker.call('leaveHeld', locks);
    await admin.config('SET', 'slowlog-log-slower-than', 0, 'slowlog-max-len', 10 * locks);
    const { found, time, bytes: grown } = await worker.call('list');
    await admin.config('SET', 'slowlog-log-slower-than', -1);
    const longest = ((await admin.slowlog('GET', -1)) as number[][]).reduce((most, [, , micros]) => Math.max(most, micros!), 0);
    await Promise.all([admin.slowlog('RESET'), admin.flushall()]);
    return [
      none(`${count(locks)}: locks missed`, locks - found),
      { measure: `${count(locks)}: locks a second`, ours: count((1000 * found) / time) },
      under(`${count(locks)}: growth of the heap`, grown, 2 * HEAP_NOISE, bytes),
      under(`${count(locks)}: longest command`, longest / 1000, 10, milliseconds),
    ];
  });
});

type Cost = Record<'time' | 'bytes' | 'commands', number>;

/** `time` is that of joining the queue plus that of leaving it. */
function costOfWaiting(solo: Solo, holder: Remote<LockWorker>, waiters: number, ending: Ending): Promise<Cost> {
  const key = `${ending} ${waiters}`;
  return solo.withProcess('scale', key, async (worker: Remote<ScaleWorker>) => {
    await holder.call('enter', key);
    const queued = await worker.call('queue', key, waiters, ending, PATIENCE);
    const commands = await commandsDuring(solo.site, () => sleep(WATCH));
    const [leaving] = await Promise.all([worker.call('endWait'), ending === 'enter' && holder.call('leave')]);
    if (ending !== 'enter') await holder.call('leave');
    return { time: queued.time + leaving, bytes: queued.bytes * waiters, commands };
  });
}

const waiters = solo(atScale('waiters', 'Waiters on one key'), (solo) =>
  solo.withProcess('lock', '', async (holder: Remote<LockWorker>) => {
    const findings: Finding[] = [];
    const [few, many] = [solo.scaled(FEW), solo.scaled(MANY)];
    for (const ending of ['enter', 'time out', 'abort'] as const) {
      const small = await costOfWaiting(solo, holder, few, ending);
      const large = await costOfWaiting(solo, holder, many, ending);
      const growth = (what: string, cost: keyof Cost, most: number, show: (value: number) => string): Finding => ({
        measure: `${count(many)} ${ending}: ${what}`,
        ours: show(large[cost]),
        against: `${show(small[cost])} (${count(few)} waiters)`,
        target: { text: `at most ${most} times that`, met: large[cost] <= most * small[cost] },
      });
      findings.push(
        growth('time', 'time', (LINEAR * MANY) / FEW, milliseconds),
        growth('heap', 'bytes', (LINEAR * MANY) / FEW, bytes),
        growth('Redis commands a second', 'commands', STEADY, count),
      );
    }
    return findings;
  }),
);

const churn = solo(atScale('churn', 'Acquisitions of distinct keys'), async ({ site, scaled, withProcess }) => {
  const { admin } = site.primary;
  const acquisitions = scaled(CHURN);
  // What earlier scenarios left would expire meanwhile, and hide as many keys of a leak.
  await admin.flushall();
  return withProcess('scale', 'loop', async (worker: Remote<ScaleWorker>) => {
    const grown = await worker.call('churn', acquisitions);
    const deadline = now() + HOLD;
    while ((await lockKeys(site)) > 0 && now() < deadline) await sleep(100);
    return [
      under(`${count(acquisitions)}: growth of the heap`, grown, HEAP_NOISE, bytes),
      none(`${count(acquisitions)}: keys left besides the roster`, await lockKeys(site)),
    ];
  });
});

export const SCALE_GROUP: readonly Scenario[] = [held, listing, waiters, fleet, churn];
