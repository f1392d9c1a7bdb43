import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { TIMER_SLICE } from '../../lib/core/runtime/timer-heap.js';
import * as timing from '../../lib/core/store/timing.js';

const { DEFAULT_TIMEOUT, HEARTBEAT, LEAST_TIMEOUT, LONGEST_TIMEOUT, MIN_TTL, STALL } = timing;
const { renewalInterval, renewalRetry, trustedFor, validFor } = timing;

const TERM = String.raw`(?:[A-Z][A-Z_]+|\d+(?:\.\d+)?|[a-z]\w+\([A-Z_]+\))`;
const SUM = `${TERM}(?: [-+*] ${TERM})*`;

/** The inequalities between constants are read from the comments, so that those cannot go out of date. */
const stated = readFileSync('lib/core/store/timing.ts', 'utf8')
  .split('\n')
  .filter((line) => /^\s*(\/\*\*|\*)/.test(line))
  .flatMap((line) => line.match(new RegExp(`${SUM}(?: [<>]=? ${SUM})+`, 'g')) ?? [])
  .flatMap((chain) => {
    const parts = chain.split(/ ([<>]=?) /);
    return parts.flatMap((_, index) => (index % 2 === 1 ? [parts.slice(index - 1, index + 2).join(' ')] : []));
  });

test('the comments state the inequalities in a form that is found', () => {
  expect(stated.length).toBeGreaterThanOrEqual(25);
});

test.each(stated)('%s', (inequality) => {
  const scope = { ...timing, TIMER_SLICE };
  expect(new Function(...Object.keys(scope), `return ${inequality}`)(...Object.values(scope))).toBe(true);
});

test.each([MIN_TTL, 500, 10_000, 86_400_000])('a lease of %d ms ends before its key, and has room for two renewals', (ttl) => {
  expect(validFor(ttl) / 0.99).toBeLessThan(ttl);
  expect(2 * renewalInterval(ttl)).toBeLessThan(validFor(ttl, Infinity));
  expect(renewalRetry(ttl)).toBeLessThan(renewalInterval(ttl) / 6);
});

test.each([LEAST_TIMEOUT, DEFAULT_TIMEOUT, LONGEST_TIMEOUT])('trust ends before a timeout of %d ms, with a slow clock and a late timer', (timeout) => {
  expect((trustedFor(timeout) + STALL) / 0.99).toBeLessThanOrEqual(timeout);
  expect(trustedFor(timeout)).toBeGreaterThan(3 * Math.min(HEARTBEAT, timeout / 4));
});
