import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseCommandLine } from '../src/command-line.js';
import { NO_LOCK, rivals } from '../src/contenders/entries.js';
import { now } from '../src/harness/clock.js';
import { Referee } from '../src/harness/contest.js';
import { drive, type Load } from '../src/harness/load.js';
import { startSite } from '../src/harness/servers.js';
import { finalists } from '../src/harness/standing.js';
import { replaceBlock } from '../src/report/document.js';
import { lockLoad } from '../src/scenarios/lock-load.js';

const oneCaller = (operationOf: Load['operationOf']): Load => ({
  callers: 1,
  operationOf,
  isBusy: (error) => error === 'busy',
});

describe('the benchmark', () => {
  for (const work of ['hot-key', 'busy-key', 'semaphore'] as const) {
    it(`catches a lock that lets everyone in: ${work}`, async (test) => {
      const site = await startSite('loopback');
      test.after(() => site.stop());
      const rules = lockLoad({ work, callers: 50 }, [{ ...NO_LOCK, role: 'rival' }]);
      const options = parseCommandLine(['--rounds', '1', '--window', '400'], [])!;
      const [standing] = await new Referee({ ...rules, name: work, metrics: ['rate'] }, site, options).standings();
      assert.match(standing?.failure ?? '', /^not exclusive/);
    });
  }

  it('counts a wait that outlasts the window, through every refusal, but not its operation', async () => {
    const window = { start: now(), end: now() + 1000 };
    const load = oneCaller((_, enter) => async () => {
      await sleep(10);
      if (now() < window.end) throw 'busy';
      assert.equal(enter(), false);
    });
    const { completed, waits } = await drive(load, window);
    assert.equal(completed, 0);
    assert.equal(waits.length, 1);
    assert.ok(waits[0]! > 100 && waits[0]! <= 1000, `the wait was ${waits[0]} ms`);
  });

  it('reports a caller that never returns as a hang', async () => {
    const load = oneCaller(() => () => new Promise(() => undefined));
    await assert.rejects(drive(load, { start: now(), end: now() + 500 }), { name: 'Hang' });
  });

  it('lets a slow setting with short waits play, though a luckier one beat it in the screening', () => {
    const screened = rivals(['redlock'], true).map((entry, index) => ({
      entry,
      rounds: 0,
      figures: { rate: 7000 - 1000 * index, worst: [40, 400, 400, 400, 400, 400, 50][index] },
    }));
    const { entry } = screened[6]!;
    for (const fewest of [true, false]) assert.ok(finalists(screened, ['rate', 'worst'], fewest).has(entry));
  });

  it('rewrites only what stands between the markers', () => {
    const page = 'before\n<!-- a -->\nold\n<!-- /a -->\nafter';
    assert.equal(replaceBlock(page, 'a', ['$&']), 'before\n<!-- a -->\n\n$&\n\n<!-- /a -->\nafter');
    assert.throws(() => replaceBlock(page, 'b', []), /lacks its pair of <!-- b --> markers/);
  });

  it('refuses an unknown contender or scenario, and a window that is no number', () => {
    assert.throws(() => parseCommandLine(['--only', 'redlok'], []), /no contender "redlok"/);
    assert.throws(() => parseCommandLine(['hot'], []), /no scenario or group "hot"/);
    assert.throws(() => parseCommandLine(['--window', '1s'], []), /--window takes a number/);
  });
});
