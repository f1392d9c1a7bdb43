import type { Entry } from '../contenders/entries.js';
import { advantage, type Figures, type Metric } from './statistics.js';

/** A library whose screening falls below this share of the leader's cannot be the best peer. */
const WITHIN_REACH = 0.6;

export interface Standing {
  readonly entry: Entry;
  /** Medians over the rounds. */
  readonly figures: Figures;
  /** 0 for an entry that was only screened. */
  readonly rounds: number;
  readonly failure?: string;
}

export type Metrics = readonly [Metric, ...Metric[]];

/** Best first. */
export const ranked = (standings: readonly Standing[], metric: Metric): Standing[] =>
  standings
    .filter(({ failure, figures }) => !failure && figures[metric] !== undefined)
    .sort((a, b) => advantage(metric, b.figures, a.figures) - 1);

export const bestOfEachLibrary = (standings: readonly Standing[], metric: Metric): Standing[] =>
  ranked(standings, metric).filter(
    ({ entry }, index, all) => all.findIndex((other) => other.entry.library === entry.library) === index,
  );

/** Who goes from the screening to the rounds. A short run can put close settings in the wrong order, so several do. */
export function finalists(screened: readonly Standing[], [first, ...others]: Metrics, fewest: boolean): Set<Entry> {
  const rivals = ranked(screened, first).filter(({ entry }) => entry.role === 'rival');
  const floors = screened.filter(({ entry }) => entry.role === 'floor');
  const [leader] = rivals;
  const chosen = [
    ...rivals.slice(0, 2),
    // A short run's longest waits are largely luck.
    ...others.flatMap((metric) => ranked(rivals, metric).slice(0, fewest ? 2 : 4)),
    ...bestOfEachLibrary(floors, first),
  ];
  if (leader && !fewest) {
    const isClose = ({ figures }: Standing): boolean => advantage(first, figures, leader.figures) >= WITHIN_REACH;
    chosen.push(...bestOfEachLibrary(rivals, first).filter(isClose));
    chosen.push(...rivals.filter(({ entry }) => entry.library === leader.entry.library).slice(0, 2));
  }
  return new Set(chosen.map(({ entry }) => entry));
}
