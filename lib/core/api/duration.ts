import { invalidValue } from './invalid-value.js';

/** Milliseconds, or a string such as `'5000'`, `'250ms'`, `'30s'`, `'5m'`, `'1h'` or `'1d'`. Fractions round up. */
export type Duration = number | string;

const LONGEST = 2 ** 31 - 1;

const UNITS = new Map<string, number>(
  Object.entries({
    ' ms msec msecs millisecond milliseconds': 1,
    's sec secs second seconds': 1000,
    'm min mins minute minutes': 60_000,
    'h hr hrs hour hours': 3_600_000,
    'd day days': 86_400_000,
  }).flatMap(([names, ms]) => names.split(' ').map((name) => [name, ms] as const)),
);

function parse(text: string): number {
  const [, amount, unit = ''] = (text.length < 40 && /^(\d*\.?\d+|Infinity) ?([A-Za-z]*)$/.exec(text.trim())) || [];
  // Rounded to the microsecond first, or '1.1s' would round up to 1101.
  return Math.round(Number(amount) * (UNITS.get(unit.toLowerCase()) ?? NaN) * 1000) / 1000;
}

/** A duration in whole milliseconds, from `least` up to 2^31 - 1, or up to Infinity if `endless`. */
export function toMilliseconds(name: string, value: unknown, least: number, endless = false): number {
  const ms = Math.ceil(typeof value === 'string' ? parse(value) : typeof value === 'number' ? value : NaN);
  if (Number.isNaN(ms)) throw invalidValue(name, value, "milliseconds, or a string such as '30s'");
  if (ms < least || (value as number) < 0) {
    throw invalidValue(name, value, `at least ${least} ms (the unit is milliseconds: for seconds write '30s')`);
  }
  if (ms > LONGEST && !endless) throw invalidValue(name, value, `at most ${LONGEST} ms (about 24 days)`);
  return ms;
}
