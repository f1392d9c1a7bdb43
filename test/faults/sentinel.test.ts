import { expect } from '@jest/globals';
import { describeNative } from '../support/describe-native.js';
import { lagReplica } from '../support/replication.js';
import { startSentinel } from '../support/sentinel.js';
import { expectExclusive, expectKeptOut, expectPush, keysOn } from './checks.js';
import { expectExclusiveThrough } from './data-loss.js';
import { LEAST_ACL } from './least-acl.js';
import { scenario } from './rig.js';

const ttl = 4000;

async function withSentinelsProxied(rig, { sentinels, name }) {
  const proxies = await Promise.all(sentinels.map((server) => rig.proxy(server)));
  const seeds = proxies.map(({ host, port }) => ({ host, port }));
  const natMap = Object.fromEntries(sentinels.map(({ address }, index) => [address, seeds[index]]));
  return { options: { redis: { name, sentinels: seeds, natMap } }, proxies };
}

describeNative('when Sentinel fails over', () => {
  scenario('as planned, locks stay exclusive, and wake-ups follow the new primary', async (rig) => {
    const sentinel = await rig.own(startSentinel({ downAfter: 3000 }));
    const [holder, rival] = await rig.pair({ ...sentinel.options, ttl });
    const lock = await holder.acquire('k');
    const promoted = await sentinel.failover();
    await expectExclusive(lock, rival, 'k', ttl + 1000);
    await expectPush(holder, rival, 'k', [promoted]);
  });

  for (const fault of ['kill', 'freeze']) {
    scenario(`to a replica that never saw the lock, it stays exclusive and tokens rise: ${fault}`, async (rig) => {
      const sentinel = await rig.own(startSentinel());
      const [primary, replica] = sentinel.servers;
      await expectExclusiveThrough(rig, sentinel, {
        prepare: () => lagReplica(replica),
        async strike() {
          expect(await keysOn(replica)).toEqual([]);
          await primary[fault]();
          await sentinel.successorOf(primary);
        },
      });
    });
  }

  scenario('an app that may not call INFO still pauses its grants', async (rig) => {
    const sentinel = await rig.own(startSentinel({ downAfter: 3000 }));
    for (const { admin } of sentinel.servers) await admin.acl('SETUSER', 'app', 'on', '>secret', ...LEAST_ACL, '-info');
    const redis = { ...sentinel.options.redis, username: 'app', password: 'secret' };
    const [holder, rival] = await rig.pair({ redis, ttl });
    await lagReplica(sentinel.servers[1]);
    const lock = await holder.acquire('k');
    await lock.extend('15s');
    await sentinel.servers[0].kill();
    await sentinel.successorOf(sentinel.servers[0]);
    await expectKeptOut(lock, rival, 'k');
  });

  scenario('an app that knows one Sentinel, and looks for no others, follows', async (rig) => {
    const sentinel = await rig.own(startSentinel({ downAfter: 3000 }));
    const { redis } = sentinel.options;
    const lone = { ...redis, sentinels: redis.sentinels.slice(0, 1), updateSentinels: false };
    const [holder, rival] = await rig.pair({ redis: lone, ttl }, { redis, ttl });
    const lock = await holder.acquire('k');
    await sentinel.failover();
    await expectExclusive(lock, rival, 'k', ttl + 1000);
    await expectExclusive(await rival.acquire('later'), holder, 'later', 500);
  });

  for (const replicas of [1, 2]) {
    scenario(`a deposed primary that is still reachable admits no second holder: ${replicas} replicas`, async (rig) => {
      const sentinel = await rig.own(startSentinel({ replicas, downAfter: 3000 }));
      const { options, proxies } = await withSentinelsProxied(rig, sentinel);
      const [stale, current] = await rig.pair({ ...options, ttl }, { ...sentinel.options, ttl });
      const before = await stale.acquire('before');
      // From here it hears nothing from the Sentinels, as on the old primary's side of a partition.
      for (const proxy of proxies) proxy.blackHole();
      await sentinel.failover();
      const contend = (locks) => locks.acquire('after', { wait: ttl + 3000 }).catch(() => null);
      const visits = [];
      const note = (lock) => lock && visits.push({ lock, alone: visits.every((other) => other.lock.signal.aborted) });
      await Promise.all([
        expectExclusive(before, current, 'before', 20_000),
        contend(stale).then(note),
        current.acquire('after', { wait: '30s' }).then(note),
      ]);
      expect(visits.map(({ alone }) => alone)).not.toContain(false);
    });
  }
});

describeNative('under Sentinel, with the primary in good health', () => {
  for (const victims of ['sentinels', 'replicas']) {
    scenario(`holders keep their locks and grants go on when the ${victims} die`, async (rig) => {
      const sentinel = await rig.own(startSentinel({ downAfter: 30_000 }));
      const [holder, rival] = await rig.pair({ ...sentinel.options, ttl });
      const lock = await holder.acquire('k');
      await Promise.all(
        (victims === 'replicas' ? sentinel.servers.slice(1) : sentinel.sentinels).map((one) => one.kill()),
      );
      await rival.acquire('free', { wait: ttl + 1500 });
      await expectExclusive(lock, rival, 'k', ttl + 500);
      expect(lock.signal.aborted).toBe(false);
    });
  }
});
