import { setTimeout as sleep } from 'node:timers/promises';
import { Duel, startHolder } from '../faults/recovery/duel.js';
import { SITES, TAG } from '../faults/recovery/site.js';
import { expectUnder, scenario } from '../faults/rig.js';
import { machineTime } from '../support/clock.js';
import { describeNative } from '../support/describe-native.js';

/** A holder's `ttl`, and the timeout that follows from it when `heartbeatTimeout` is not given. */
const TIMEOUTS = { '5s': 10_000, '20s': 20_000, '5m': 60_000 };

describeNative('with no heartbeatTimeout, a holder that is cut off as the data goes', () => {
  for (const [name, start] of Object.entries(SITES)) {
    scenario(`is told first, and pauses ${name} for 10 s, or for its ttl up to 60 s`, async (rig) => {
      const site = await start(rig);
      const [far, holder] = [await site.proxied(), startHolder(rig)];
      const duels = await Promise.all(Object.keys(TIMEOUTS).map((ttl) => new Duel(rig, ttl, holder).boot(site.options(), far.options)));
      await Promise.all(duels.map((duel) => duel.begin({ [`${TAG}k`]: { ttl: duel.name } })));
      for (const proxy of far.proxies) proxy.blackHole();
      await Promise.all(site.primaries.map(({ admin }) => admin.flushall()));
      const since = machineTime();
      await Promise.all(duels.map((duel) => sleep(TIMEOUTS[duel.name] + 3000).then(() => duel.rival.stop())));

      for (const duel of duels) await duel.expectToldFirst();
      expectUnder(1000, Object.fromEntries(duels.map((duel) => [duel.name, duel.rival.outage(since) - TIMEOUTS[duel.name]])));
      for (const duel of duels) duel.expectTakenOver();
    });
  }
});
