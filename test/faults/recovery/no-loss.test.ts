import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { machineTime } from '../../support/clock.js';
import { describeNative } from '../../support/describe-native.js';
import { waitFor } from '../../support/wait-for.js';
import { expectUnder, scenario } from '../rig.js';
import { fastestBoot, timed } from './boot-time.js';
import { Duel, startHolder } from './duel.js';
import { SITES, TAG } from './site.js';

const TIMEOUT = 2000;

for (const [name, start] of Object.entries(SITES)) {
  describeNative(`on ${name}`, () => {
    scenario('a holder that is blocked past its timeout keeps its locks, and pauses nobody', async (rig) => {
      const holder = startHolder(rig);
      const site = await start(rig);
      const duel = await new Duel(rig, 'blocked', holder).boot(site.options(), { ...site.options(), heartbeatTimeout: TIMEOUT });
      await duel.begin();
      const since = machineTime();
      holder.freeze();
      await waitFor(async function takenOffTheList() {
        const lists = await Promise.all(site.primaries.map(async ({ admin }) => admin.get((await admin.keys('*:list'))[0])));
        return lists.every((list) => !list.includes(`:${holder.pid}:`));
      });
      holder.thaw();
      await waitFor(async () => (await holder.call('held', duel.prefix)).length > 0, 5000).catch(() => {});
      await sleep(500);
      await duel.expectKept();
      expectUnder(1000, { outage: duel.rival.outage(since) });
    });

    scenario('a lone app boots again in 100 ms, and takes a flush between two tests in its stride', async (rig) => {
      const site = await start(rig);
      await (await rig.app(site.options())).close();
      const nextBoot = await fastestBoot(rig, site.options());
      const app = await rig.app(site.options());

      let afterFlush = 0;
      for (let round = 0; round < 20; round++) {
        await Promise.all(site.topology.servers.map(async (server) => site.replicas.includes(server) || server.admin.flushdb()));
        afterFlush = Math.max(afterFlush, await timed(() => app.locks.withLock(`${TAG}k`, { wait: 0 }, () => {})));
      }
      expect(await app.locks.tryAcquire(`${TAG}k`)).not.toBeNull();
      expectUnder(100, { nextBoot });
      expectUnder(500, { afterFlush });
    });
  });
}
