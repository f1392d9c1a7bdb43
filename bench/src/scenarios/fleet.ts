import { setTimeout as sleep } from 'node:timers/promises';
import { type Entry, nameOf, OURS } from '../contenders/entries.js';
import { cpuDuring, type Site } from '../harness/servers.js';
import { Team } from '../harness/team.js';
import type { LockWorker } from '../workers/lock.worker.js';
import { type Finding, headingsOf, type Scenario } from './scenario.js';

const INSTANCES = [50, 200];
const SETTLING = 2500;
const WATCH = 3000;
const PEER: Entry = { library: 'redis-semaphore', setting: {}, role: 'rival' };

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** Redis's CPU with this many instances in one process: while they are idle, and while all wait for one key. */
async function cost(site: Site, entry: Entry, instances: number): Promise<{ idle: number; waiting: number }> {
  const team = new Team<LockWorker>('lock', 1);
  const [worker] = team.members;
  const settled = (): Promise<number> => sleep(SETTLING).then(() => cpuDuring(site, WATCH));
  try {
    await team.open(entry, site.target);
    await worker.call('openFleet', entry, site.target, instances);
    const idle = await settled();
    await worker.call('enter', `fleet:${instances}`);
    await worker.call('queueFleet', `fleet:${instances}`);
    return { idle, waiting: await settled() };
  } finally {
    await team.stop();
  }
}

export const fleet: Scenario = {
  ...headingsOf('scale')('fleet', "Redis's CPU under many instances"),
  async run(site, options) {
    const findings: Finding[] = [];
    for (const instances of options.includes(OURS) ? INSTANCES.map((count) => Math.ceil(count * options.scale)) : []) {
      const [ours, peer] = [await cost(site, OURS, instances), await cost(site, PEER, instances)];
      const ratio = peer.waiting / ours.waiting;
      findings.push(
        { measure: `${instances} idle`, ours: percent(ours.idle), target: { text: 'under 5%', met: ours.idle < 0.05 } },
        {
          measure: `${instances} wait for one key`,
          ours: percent(ours.waiting),
          against: `${percent(peer.waiting)} (${nameOf(PEER)})`,
          ratio,
          target: { text: '2x or better', met: ratio >= 2 },
        },
      );
    }
    return { findings };
  },
};
