import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Mutex } from 'redis-semaphore';
import Redlock, { ExecutionError } from 'redlock';
import type * as Waiting from '../../test/support/wait-for.js';
import { type Entry, OURS } from '../src/contenders/entries.js';
import { now } from '../src/harness/clock.js';
import type { Remote } from '../src/harness/remote.js';
import { importBuilt } from '../src/harness/root-package.js';
import { type Site, startSite } from '../src/harness/servers.js';
import { Team } from '../src/harness/team.js';
import type { LockWorker } from '../src/workers/lock.worker.js';

const { waitFor } = await importBuilt<typeof Waiting>('build/test/support/wait-for.js');

/** Takes the old lock in this process. The function that it gives sends the renewal and the release of that hold. */
type Hold = (key: string) => Promise<() => Promise<void>>;

let site: Site;

const holdMutex: Hold = async (key) => {
  const mutex = new Mutex(site.data, key, { refreshInterval: 0 });
  await mutex.acquire();
  return async () => {
    // With these options, `tryAcquire` runs the renewal script.
    const renewal = new Mutex(site.data, key, { identifier: mutex.identifier, acquiredExternally: true });
    assert.equal(await renewal.tryAcquire(), false);
    await mutex.release();
  };
};

const holdRedlock: Hold = async (key) => {
  const lock = await new Redlock([site.data], { retryCount: 0 }).acquire([key], 60_000);
  return async () => {
    await assert.rejects(lock.extend(60_000), /unable to achieve a quorum/);
    await assert.rejects(lock.release(), ExecutionError);
  };
};

const OLD_LOCKS = [
  { library: 'redis-semaphore', prefix: 'mutex:', hold: holdMutex },
  { library: 'redlock', prefix: '', hold: holdRedlock },
] as const;

before(async () => void (site = await startSite('loopback')));
after(() => site.stop());

for (const { library, prefix, hold } of OLD_LOCKS) {
  describe(`beside ${library}, with the prefix '${prefix}'`, { timeout: 120_000 }, () => {
    const teams: Team<LockWorker>[] = [];
    let ours: Remote<LockWorker>;
    let theirs: Remote<LockWorker>;

    async function start(entry: Entry): Promise<Remote<LockWorker>> {
      const team = new Team<LockWorker>('lock', 1);
      teams.push(team);
      await team.open(entry, site.target);
      return team.members[0];
    }

    const valueOf = (key: string): Promise<string | null> => site.data.get(prefix + key);
    const expiryOf = (key: string): Promise<number> => site.data.pexpiretime(prefix + key);

    before(async () => {
      [ours, theirs] = await Promise.all([
        start({ ...OURS, setting: { prefix } }),
        start({ library, setting: { retry: 10 }, role: 'rival' }),
      ]);
    });
    after(() => Promise.all(teams.map((team) => team.stop())));

    it('waits while the old lock is held, and leaves its value and expiry alone', async () => {
      await theirs.call('enter', 'old-first');
      const stored = [await valueOf('old-first'), await expiryOf('old-first')];
      assert.ok(stored[0]);
      assert.equal(await ours.call('probe', 'old-first'), false);
      const entering = ours.call('enter', 'old-first');
      await sleep(600);
      assert.deepEqual([await valueOf('old-first'), await expiryOf('old-first')], stored);
      const left = await theirs.call('leave');
      assert.ok((await entering) > left);
      await ours.call('leave');
    });

    it('keeps the old lock out, whose attempts leave our value alone', async () => {
      await ours.call('enter', 'new-first');
      const stored = await valueOf('new-first');
      assert.ok(stored);
      // redlock follows a failed attempt with its release script.
      assert.equal(await theirs.call('probe', 'new-first'), false);
      const entering = theirs.call('enter', 'new-first');
      await sleep(200);
      assert.equal(await valueOf('new-first'), stored);
      const left = await ours.call('leave');
      assert.ok((await entering) > left);
      await theirs.call('leave');
    });

    it('does not touch the old lock when a holder of ours, whose key was lost, releases', async () => {
      await ours.call('enter', 'late-new');
      await site.data.del(prefix + 'late-new');
      await theirs.call('enter', 'late-new');
      const stored = [await valueOf('late-new'), await expiryOf('late-new')];
      await assert.rejects(ours.call('leave'), { name: 'LockLostError' });
      assert.deepEqual([await valueOf('late-new'), await expiryOf('late-new')], stored);
      await theirs.call('leave');
    });

    it('keeps our lock when an old holder, whose key was lost, renews and releases', async () => {
      const renewAndRelease = await hold('late-old');
      await site.data.del(prefix + 'late-old');
      await ours.call('enter', 'late-old');
      const stored = [await valueOf('late-old'), await expiryOf('late-old')];
      await renewAndRelease();
      assert.deepEqual([await valueOf('late-old'), await expiryOf('late-old')], stored);
      await ours.call('leave');
    });

    it('loses no update while both kinds of process work on one key', async () => {
      const counter = `counter:${library}`;
      const load = { work: 'hot-key', callers: 1 } as const;
      const totals = [0, 0];
      await waitFor(async () => {
        const window = { start: now(), end: now() + 500 };
        const tallies = await Promise.all([ours, theirs].map((side) => side.call('run', load, 'hot', counter, window)));
        tallies.forEach(({ increments }, side) => (totals[side]! += increments));
        return totals.every((total) => total >= 20);
      }, 60_000);
      assert.equal(Number(await site.data.get(counter)), totals[0]! + totals[1]!);
    });
  });
}
