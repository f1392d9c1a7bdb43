import { expect } from '@jest/globals';
import { describeNative } from '../support/describe-native.js';
import { lagReplica } from '../support/replication.js';
import { startSentinel } from '../support/sentinel.js';
import { expectExclusive, expectPush } from './checks.js';
import { scenario } from './rig.js';

const ttl = 4000;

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
      const [holder, rival] = await rig.pair({ ...sentinel.options, ttl });
      await lagReplica(replica);
      const lock = await holder.acquire('k', { ttl: '1m' });
      expect(await replica.admin.exists('lock:k')).toBe(0);
      await primary[fault]();
      await sentinel.successorOf(primary);
      await expectExclusive(lock, rival, 'k', ttl + 2000);
    });
  }

  for (const replicas of [1, 2]) {
    scenario(`a deposed primary that is still reachable admits no second holder: ${replicas} replicas`, async (rig) => {
      const sentinel = await rig.own(startSentinel({ replicas, downAfter: 3000 }));
      const old = await sentinel.primary();
      // This app hears nothing from the Sentinels, as if it were on the old primary's side of a partition.
      const [stale, current] = await rig.pair({ redis: old.url, ttl }, { ...sentinel.options, ttl });
      const before = await stale.acquire('before');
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
