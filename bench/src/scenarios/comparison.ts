import { nameOf, PEERS } from '../contenders/entries.js';
import { type Contest, Referee } from '../harness/contest.js';
import { ranked, type Standing } from '../harness/standing.js';
import { advantage, type Metric } from '../harness/statistics.js';
import type { Openable } from '../harness/team.js';
import { figure, MEASURES } from '../report/format.js';
import type { Finding, Heading, Scenario } from './scenario.js';

/** A metric to compare, and how many times better than the best rival ours must be. */
export type Goal = readonly [metric: Metric, atLeast?: number];
export type Goals = readonly [Goal, ...Goal[]];

export type Rules<Api extends Openable> = Omit<Contest<Api>, 'name' | 'metrics' | 'brief'>;

/** Each metric has its own best rival: the fastest setting need not be the one with the shortest waits. */
function compare(ours: Standing, standings: readonly Standing[], [metric, atLeast]: Goal): Finding {
  const finalists = standings.filter(({ entry, rounds }) => entry.role === 'rival' && rounds > 0);
  const [best] = ranked(finalists, metric);
  const alone = { measure: MEASURES[metric], ours: figure(metric, ours.figures) };
  if (!best) return alone;
  const ratio = advantage(metric, ours.figures, best.figures);
  return {
    ...alone,
    against: `${figure(metric, best.figures)} (${nameOf(best.entry)})`,
    ratio,
    overPeer: PEERS.some((peer) => peer === best.entry.library),
    target: atLeast ? { text: `${atLeast}x or better`, met: ratio >= atLeast, ratio: atLeast } : undefined,
  };
}

/** A scenario in which ours and its rivals do the same work. */
export function comparison<Api extends Openable>(heading: Heading, goals: Goals, rules: Rules<Api>): Scenario {
  const [[first], ...others] = goals;
  const metrics = [first, ...others.map(([metric]) => metric)] as const;
  const contest = { ...rules, name: heading.name, metrics, brief: heading.group === 'wide' };
  return {
    ...heading,
    async run(site, options) {
      const standings = await new Referee(contest, site, options).standings();
      const ours = standings.find(({ entry }) => entry.role === 'subject');
      const failure = standings.find((standing) => standing.entry.library === 'ours' && standing.failure)?.failure;
      const findings = ours && !failure ? goals.map((goal) => compare(ours, standings, goal)) : [];
      return { standings, findings, failure };
    },
  };
}
