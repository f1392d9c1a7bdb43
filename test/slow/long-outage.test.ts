import { setTimeout as sleep } from 'node:timers/promises';
import { Duel, startHolder } from '../faults/recovery/duel.js';
import { sentinelSite, SITES, TAG } from '../faults/recovery/site.js';
import { scenario } from '../faults/rig.js';
import { describeNative } from '../support/describe-native.js';
import { lagReplica } from '../support/replication.js';

const OUTAGE = 35_000;
const HOLDS = { [`${TAG}long`]: { ttl: '5m' } };

async function expectKept(duel) {
  await duel.rival.locks.withLock(`${TAG}k`, () => sleep(3000));
  await duel.expectKept();
}

describeNative('a holder with a ttl of 5 min keeps its lock', () => {
  for (const [name, start] of Object.entries(SITES)) {
    scenario(`when it cannot reach ${name} for 35 s, and the data is lost meanwhile`, async (rig) => {
      const site = await start(rig);
      const far = await site.proxied();
      const duel = await (await new Duel(rig, 'long', startHolder(rig)).boot(site.options(), far.options)).begin(HOLDS);
      for (const proxy of far.proxies) proxy.blackHole();
      await sleep(OUTAGE / 2);
      await Promise.all(site.primaries.map(({ admin }) => admin.flushall()));
      await sleep(OUTAGE / 2);
      for (const proxy of far.proxies) proxy.heal();
      await expectKept(duel);
    });
  }

  scenario("through a failover at Sentinel's defaults", async (rig) => {
    const site = await sentinelSite(rig, { downAfter: 30_000 });
    const duel = await new Duel(rig, 'long', startHolder(rig)).boot(site.options());
    await lagReplica(site.replicas[0]);
    await duel.begin(HOLDS);
    await site.primary.kill();
    await site.topology.successorOf(site.primary);
    await expectKept(duel);
  });
});
