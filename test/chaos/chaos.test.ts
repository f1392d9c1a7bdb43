import { expect, test } from '@jest/globals';
import { describeNative } from '../support/describe-native.js';
import { check } from './checker.js';
import { describeViolations } from './report.js';
import { record, type RunPlan } from './run.js';

const TIMEOUT = 120_000;
/** A short timeout keeps the run short, and the outage's limit allows for the suites that run beside it. */
const TIMES = { heartbeatTimeout: 4000, outageLimit: 4000 };

async function run(plan: Pick<RunPlan, 'topology'> & Partial<RunPlan>) {
  const { kinds = [], stallLimit = 20_000 } = plan;
  const defaults = { seed: 'short', faults: kinds.length, acquisitions: 0, workers: 2, rest: 300, stallLimit, ...TIMES };
  const { history, failure } = await record({ ...defaults, ...plan });
  if (failure) throw failure;
  const violations = check(history, stallLimit);
  return { history, violations, found: new Set(violations.map(({ kind }) => kind)) };
}

describeNative('a short run under faults', () => {
  test.concurrent.each<[RunPlan['topology'], string[]]>([
    ['primary', ['kill holder', 'move URL to stale replica', 'flush unseen by holder']],
    ['sentinel', ['fail over to lagging replica', 'drop replies']],
    ['cluster', ['migrate slots', 'kill primary']],
    ['quorum', ['freeze holder', 'kill server', 'flush']],
  ])(
    'finds no violation on %s: %j',
    async (topology, kinds) => {
      const { history, violations } = await run({ topology, kinds });
      expect(describeViolations(violations, history)).toEqual([]);
      expect(history.faults.map(({ name }) => name).sort()).toEqual(kinds.toSorted());
      expect(history.writes.length).toBeGreaterThan(0);
      expect(history.holds.some((hold) => hold.resumes)).toBe(true);
      expect(history.holds.some((hold) => hold.cooldown)).toBe(true);
    },
    TIMEOUT,
  );
});

describeNative('a deliberately broken lock', () => {
  const topology = 'primary';

  test.concurrent(
    'that hides losses overlaps once its holder is cut off, and the fence still saves every update',
    async () => {
      const { found } = await run({ topology, locker: 'hides losses', kinds: ['black-hole holder'] });
      expect(found).toContain('overlap');
      expect(found).not.toContain('lost update');
    },
    TIMEOUT,
  );

  test.concurrent.each([
    ['counts down', 'falling token', { kinds: ['flush scripts'] }],
    ['shares everything, under one token', 'lost update', { kinds: ['flush scripts'], rest: 20 }],
    ['never releases', 'stall', { stallLimit: 2000 }],
  ] satisfies [RunPlan['locker'], string, Partial<RunPlan>][])(
    'that %s is caught by a %s',
    async (locker, kind, plan) => {
      expect((await run({ topology, locker, ...plan })).found).toContain(kind);
    },
    TIMEOUT,
  );
});
