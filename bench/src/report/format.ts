import type { Figures, Metric } from '../harness/statistics.js';

const rounded = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export const count = (value: number): string => Math.round(value).toLocaleString('en-US');
export const milliseconds = (value: number): string => `${rounded(value)} ms`;
export const times = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 2 : 0)}x`;

export function bytes(value: number): string {
  if (Math.abs(value) >= 1e6) return `${rounded(value / 1e6)} MB`;
  return Math.abs(value) >= 1e3 ? `${rounded(value / 1e3)} KB` : `${count(value)} B`;
}

export const MEASURES: Record<Metric, string> = {
  rate: 'operations a second',
  p50: 'median wait',
  p99: 'p99 wait',
  worst: 'worst wait',
  cpu: 'Node CPU each',
};

export function figure(metric: Metric, figures: Figures): string {
  const value = figures[metric];
  if (value === undefined) return '';
  if (metric === 'rate') return rounded(value);
  return metric === 'cpu' ? `${rounded(value)} µs` : milliseconds(value);
}
