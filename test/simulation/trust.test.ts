import { expect, test } from '@jest/globals';
import { trustedFor } from '../../lib/core/store/timing.js';
import { Trust } from '../../lib/stores/roster/trust.js';

const TIMEOUT = 6000;

/** Looks at the trust every 10 ms, as a running process does. Returns when it lapsed, if it did. */
function run(trust: Trust, from: number, to: number): number | undefined {
  for (let time = from; time <= to; time += 10) if (trust.expires(time, time)) return time;
  return undefined;
}

test.each([10, 2000, 4000, 5600])('a running instance tells its holders on time, though its heartbeat took %d ms to count', (delay) => {
  const trust = new Trust(TIMEOUT);
  trust.count(0, 0);
  run(trust, 0, 10 + delay);
  trust.count(10, 10 + delay);
  expect(run(trust, 10 + delay, 2 * TIMEOUT)).toBe(10 + trustedFor(TIMEOUT));
});

test('a heartbeat that a stall has delayed leaves the instance its one more try', () => {
  const trust = new Trust(TIMEOUT);
  trust.count(0, 0);
  run(trust, 0, 750);
  expect(trust.expires(5600, 760)).toBe(false);
  trust.count(750, 5600);
  expect(run(trust, 5600, 2 * TIMEOUT)).toBeGreaterThan(750 + trustedFor(TIMEOUT) + 1000);
});
