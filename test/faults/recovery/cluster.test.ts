import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { machineTime } from '../../support/clock.js';
import { describeNative } from '../../support/describe-native.js';
import { lagReplica } from '../../support/replication.js';
import { waitFor } from '../../support/wait-for.js';
import { emptied } from '../checks.js';
import { expectUnder, scenario } from '../rig.js';
import { Duel, LONG_HOLDS, Rival, startHolder } from './duel.js';
import { clusterSite, TAG } from './site.js';

/** On another shard than `TAG`. */
const ELSEWHERE = '{b}';

describeNative('on a Cluster', () => {
  scenario("one shard's roll call pauses no other, even for an app that has just started", async (rig) => {
    const site = await clusterSite(rig, { replicas: 1 });
    expect(await site.topology.primaryOf(ELSEWHERE)).not.toBe(site.primary);
    const far = await site.proxied();
    const [veteran] = await rig.pair(site.options(), { ...far.options, heartbeatTimeout: '1m' });
    const [rival, since] = [new Rival(rig, veteran, [], ELSEWHERE), machineTime()];
    const shard = [site.primary, ...site.replicas].map(({ port }) => port);
    for (const proxy of far.proxies) if (shard.includes(proxy.targetPort)) proxy.refuse();
    await site.topology.failover(TAG);
    await waitFor(() => veteran.checkHealth().catch(({ message }) => message.includes('at most 60000 ms')));

    const bootAt = machineTime();
    const { locks } = await rig.app(site.options());
    await locks.withLock(`${ELSEWHERE}k`, { wait: 0 }, () => {});
    const newcomer = machineTime() - bootAt;
    await expect(locks.tryAcquire(`${TAG}k`)).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
    await rival.stop();
    expectUnder(1000, { veteran: rival.outage(since), newcomer });
  });

  scenario('no update is lost while the slots of the lock and of the rosters migrate', async (rig) => {
    const [site, { url, admin }] = await Promise.all([clusterSite(rig), rig.server()]);
    const holder = startHolder(rig);
    const duel = new Duel(rig, 'moved', holder);
    const options = { ...site.options(), prefix: duel.prefix };
    const [workers] = await Promise.all([Promise.all([rig.worker(options), rig.worker(options)]), duel.boot(options)]);
    await duel.begin();
    const since = machineTime();
    let moving = true;
    const job = { url, counter: 'counter', key: `${TAG}counter`, callers: 2, rounds: 10 };
    const counting = workers.map(async (worker) => {
      const writes = [];
      // oxlint-disable-next-line no-unmodified-loop-condition
      while (moving) writes.push(...(await worker.call('increment', job)));
      return writes;
    });
    for (let round = 0; round < 4; round++) {
      const [list] = await (await site.topology.primaryOf(TAG)).admin.keys('*:list');
      for (const key of [list, TAG]) {
        const migration = await site.topology.beginMigration(key);
        await sleep(100).then(() => migration.moveKeys());
        await sleep(100).then(() => migration.finish());
      }
    }
    moving = false;
    const writes = (await Promise.all(counting)).flat().sort((x, y) => x.value - y.value);
    const tokens = writes.map(({ token }) => token);
    expect(Number(await admin.get('counter'))).toBe(writes.length);
    expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
    await duel.expectKept();
    await emptied(...site.topology.servers);
    expectUnder(1000, { outage: duel.rival.outage(since) });
  });

  scenario("locks come back when a dead shard's slot is given to another", async (rig) => {
    const holder = startHolder(rig);
    const site = await clusterSite(rig, { args: ['--cluster-require-full-coverage', 'no'] });
    const duel = await (await new Duel(rig, 'orphan', holder).boot(site.options())).begin();
    await site.primary.kill();
    const others = await site.topology.primaries();
    const [slot, heir] = [await site.topology.slotOf(TAG), await others[0].admin.cluster('MYID')];
    for (const { admin } of others) await admin.call('CLUSTER', 'SETSLOT', slot, 'NODE', heir);
    const since = machineTime();
    await duel.rival.locks.withLock(`${TAG}k`, () => sleep(500));
    await duel.expectKept();
    expectUnder(1000, { outage: duel.rival.outage(since) });
  });

  for (const prefix of ['', '{app}:']) {
    scenario(`the prefix '${prefix}' keeps locks through a migration, a flush and a failover`, async (rig) => {
      const holder = startHolder(rig);
      const { topology } = await clusterSite(rig, { replicas: 1 });
      const duel = await (await new Duel(rig, 'prefix', holder, prefix).boot(topology.options)).begin();
      const key = prefix + Object.keys(LONG_HOLDS)[0];
      const granted = () => duel.rival.locks.withLock(`${TAG}k`, () => sleep(300));
      const migration = await topology.beginMigration(key);
      await granted().then(() => migration.moveKeys());
      await granted().then(() => migration.finish());
      await granted();
      await lagReplica((await topology.replicasOf(migration.target))[0]);
      await migration.target.admin.flushall();
      await granted();
      await topology.failover(key, 'TAKEOVER');
      await granted();
      await duel.expectKept();
    });
  }
});
