import type { Entry } from '../contenders/entries.js';
import { BrokenExclusion } from '../harness/failures.js';
import { figuresOf } from '../harness/load.js';
import { sum } from '../harness/statistics.js';
import type { LockWorker, Workload } from '../workers/lock.worker.js';
import type { Rules } from './comparison.js';

export interface LockLoad extends Workload {
  readonly processes?: number;
}

/** With no lock, one caller runs the section over and over: what a perfect exclusive lock would reach. */
const isSerial = ({ library, role }: Entry): boolean => library === 'no-lock' && role === 'floor';

/** Callers that lock in a loop. Every run ends with a check of exclusion. */
export function lockLoad({ processes = 1, ...workload }: LockLoad, entries: readonly Entry[]): Rules<LockWorker> {
  const needsHolder = workload.work === 'busy-key';
  return {
    program: 'lock',
    entries,
    stretch: processes > 1 ? 2.5 : 1,
    processes: (entry) => (isSerial(entry) ? 1 : processes + Number(needsHolder)),
    async trial({ members, entry, site, window, key }) {
      const counter = `counter:${key}`;
      const load = isSerial(entry) ? { ...workload, callers: 1 } : workload;
      const holder = needsHolder ? members[0] : undefined;
      const callers = members.filter((member) => member !== holder);

      await holder?.call('enter', key);
      const tallies = await Promise.all(callers.map((member) => member.call('run', load, key, counter, window)));
      await holder?.call('leave');

      const lostUpdates = sum(tallies.map((tally) => tally.increments)) - Number(await site.data.get(counter));
      const intrusions = sum(tallies.map((tally) => tally.intrusions));
      if (lostUpdates !== 0) throw new BrokenExclusion(`${lostUpdates} updates were lost`);
      if (intrusions > 0) throw new BrokenExclusion(`${intrusions} callers entered beside a holder`);
      return figuresOf(tallies, window);
    },
  };
}
