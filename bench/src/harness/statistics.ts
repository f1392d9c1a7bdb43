export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export function median(values: readonly number[]): number {
  const sorted = Float64Array.from(values).sort();
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** What one run measured. */
export interface Figures {
  /** Operations a second. */
  readonly rate?: number;
  /** Microseconds of the contender's own CPU for one operation. */
  readonly cpu?: number;
  /** Waits, in milliseconds. */
  readonly p50?: number;
  readonly p99?: number;
  readonly worst?: number;
}

export type Metric = keyof Figures;

export const METRICS: readonly Metric[] = ['rate', 'p50', 'p99', 'worst', 'cpu'];

export function percentiles(waits: readonly number[]): Figures {
  const sorted = Float64Array.from(waits).sort();
  const at = (share: number): number | undefined => sorted[Math.ceil(share * sorted.length) - 1];
  return { p50: at(0.5), p99: at(0.99), worst: at(1) };
}

export function medians(rounds: readonly Figures[]): Figures {
  const measured = METRICS.map((metric) => [metric, rounds.flatMap((round) => round[metric] ?? [])] as const);
  return Object.fromEntries(measured.flatMap(([metric, all]) => (all.length > 0 ? [[metric, median(all)]] : [])));
}

/** How many times better `a` is than `b`: above 1 is better, whichever way the metric runs. */
export function advantage(metric: Metric, a: Figures, b: Figures): number {
  const ratio = (a[metric] ?? NaN) / (b[metric] ?? NaN);
  return metric === 'rate' ? ratio : 1 / ratio;
}
