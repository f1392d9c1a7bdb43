import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { machineTime } from '../support/clock.js';
import { waitFor } from '../support/wait-for.js';
import { Journal, readJournal } from './journal.js';

test('a freeze that strikes inside a tick does not prolong a hold that assertHeld() would refuse', async () => {
  const dir = await mkdtemp(join(tmpdir(), 'nestjs-redis-lock-journal-'));
  const path = join(dir, 'journal');
  let frozenAt = Infinity;
  const lock = {
    // The first tick fetches the signal.
    get signal() {
      frozenAt = machineTime();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
      return new AbortController().signal;
    },
    assertHeld() {
      if (frozenAt < Infinity) throw new Error('in doubt');
    },
  };
  new Journal(path).enter(lock, { worker: 0, job: 'job', mode: 'write', tokens: { key: 1 } });

  const hold = await waitFor(async () => (await readJournal(path)).find(({ end, until }) => end === 'told' || until > frozenAt));
  await rm(dir, { recursive: true });
  expect(hold.until).toBeLessThan(frozenAt);
});
