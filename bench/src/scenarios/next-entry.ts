import { setTimeout as sleep } from 'node:timers/promises';
import { type Entry, OURS } from '../contenders/entries.js';
import { now } from '../harness/clock.js';
import { BrokenExclusion, withinLimit } from '../harness/failures.js';
import { roundTrip } from '../harness/servers.js';
import { percentiles } from '../harness/statistics.js';
import { milliseconds } from '../report/format.js';
import type { LockWorker } from '../workers/lock.worker.js';
import { comparison, type Rules } from './comparison.js';
import type { Heading, Scenario } from './scenario.js';

/** The holder stays for one to two times this many ms: the other is waiting by then, at any phase of its polling. */
const HOLD = 10;
const FEWEST_SAMPLES = 3;
const STALL = 2000;

/** Two processes pass one key to and fro. A wait here runs from the end of one section to the start of the next. */
const rules: Omit<Rules<LockWorker>, 'entries'> = {
  program: 'lock',
  processes: () => 2,
  async trial({ members, window, key }) {
    let [holder, waiter] = [members[0], members[1]!];
    const gaps: number[] = [];
    await holder.call('enter', key);
    while (now() < window.end || gaps.length < FEWEST_SAMPLES) {
      const leaving = sleep(HOLD * (1 + Math.random())).then(() => holder.call('leave'));
      const [entered, left] = await withinLimit(STALL, Promise.all([waiter.call('enter', key), leaving]));
      if (entered < left) throw new BrokenExclusion('a caller entered beside the holder');
      if (entered >= window.start) gaps.push(entered - left);
      [holder, waiter] = [waiter, holder];
    }
    await holder.call('leave');
    return percentiles(gaps);
  },
};

/** Also gives the median in round trips, and holds it to `mostTrips`. */
export function nextEntry(heading: Heading, entries: readonly Entry[], mostTrips?: number): Scenario {
  const { run } = comparison(heading, [['p50']], { ...rules, entries });
  return {
    ...heading,
    async run(site, options) {
      const outcome = await run(site, options);
      const gap = outcome.standings?.find(({ entry }) => entry === OURS)?.figures.p50;
      if (outcome.failure || gap === undefined) return outcome;
      const trip = await roundTrip(site, 50, HOLD);
      const inTrips = {
        measure: 'round trips',
        ours: (gap / trip).toFixed(2),
        against: `${milliseconds(trip)} (a PING after ${HOLD} ms of quiet)`,
        target: mostTrips === undefined ? undefined : { text: `under ${mostTrips}`, met: gap / trip < mostTrips },
      };
      return { ...outcome, findings: [...outcome.findings, inTrips] };
    },
  };
}
