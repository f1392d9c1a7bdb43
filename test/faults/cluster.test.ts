import { expect } from '@jest/globals';
import { startCluster } from '../support/cluster.js';
import { describeNative } from '../support/describe-native.js';
import { lagReplica } from '../support/replication.js';
import { waitFor } from '../support/wait-for.js';
import { callsOf, emptied, expectExclusive, expectPush, keysOn } from './checks.js';
import { expectExclusiveThrough } from './data-loss.js';
import { LEAST_ACL } from './least-acl.js';
import { scenario } from './rig.js';

const ttl = 4000;
const KEYS = Array.from({ length: 60 }, (_, index) => `k${index}`);

describeNative('on a Cluster', () => {
  scenario('locks spread over all shards, publish nothing uncontended, and wake by push on each', async (rig) => {
    const cluster = await rig.own(startCluster({ nodeTimeout: 5000 }));
    const [a, b] = await rig.pair(cluster.options);
    const published = await callsOf(/publish/, ...cluster.servers);
    const stored = await a.withLock(KEYS, () => Promise.all(cluster.servers.map((server) => keysOn(server))));
    expect(Math.min(...stored.map(({ length }) => length))).toBeGreaterThan(10);
    expect(await callsOf(/publish/, ...cluster.servers)).toBe(published);
    for (const [shard, [key]] of stored.entries())
      await expectPush(a, b, key.slice('lock:'.length), [cluster.servers[shard]]);
  });

  scenario('locking goes on at every step of a slot migration', async (rig) => {
    const cluster = await rig.own(startCluster({ nodeTimeout: 5000 }));
    const [a, b] = await rig.pair(cluster.options);
    const lock = await a.acquire('{slot}held');
    const expectLocking = async () => {
      await lock.extend('10s');
      expect(await b.tryAcquire('{slot}held')).toBeNull();
      // Keys of one slot, some stored and some not, asked for in one tick.
      const fresh = await Promise.all(['{slot}x', '{slot}y', '{slot}held'].map((key) => b.tryAcquire(key)));
      expect(fresh.map((taken) => taken !== null)).toEqual([true, true, false]);
      expect(await a.tryAcquire('{slot}x')).toBeNull();
      await fresh[1].release();
      await expectExclusive(fresh[0], a, '{slot}x', 100);
    };
    const migration = await cluster.beginMigration('{slot}');
    await expectLocking();
    await migration.moveKeys();
    await expectLocking();
    await migration.finish();
    await expectLocking();
    await expectExclusive(lock, b, '{slot}held', 100);
    await expectPush(a, b, '{slot}x', [migration.target]);
    await emptied(...cluster.servers);
  });

  scenario('a planned failover keeps locks exclusive', async (rig) => {
    const cluster = await rig.own(startCluster({ replicas: 1, nodeTimeout: 3000 }));
    const [holder, rival] = await rig.pair({ ...cluster.options, ttl });
    const lock = await holder.acquire('k');
    const promoted = await cluster.failover('lock:k');
    await expectExclusive(lock, rival, 'k', ttl + 1000);
    await expectPush(holder, rival, 'k', [promoted]);
  });

  for (const fault of ['kill', 'freeze']) {
    scenario(`a failover to a replica that never saw the lock keeps it exclusive: ${fault}`, async (rig) => {
      const cluster = await rig.own(startCluster({ replicas: 1 }));
      const primary = await cluster.primaryOf('{k}');
      const [replica] = await cluster.replicasOf(primary);
      await expectExclusiveThrough(rig, cluster, {
        prepare: () => lagReplica(replica),
        async strike() {
          expect(await keysOn(replica)).toEqual([]);
          await primary[fault]();
          await cluster.successorOf(primary, '{k}');
        },
      });
    });
  }

  scenario('a shard that restarts empty keeps locks exclusive', async (rig) => {
    const cluster = await rig.own(startCluster({ nodeTimeout: 5000 }));
    const primary = await cluster.primaryOf('{k}');
    await expectExclusiveThrough(rig, cluster, { strike: () => primary.restart() });
  });

  scenario('an app that boots while one shard is down locks on the others', async (rig) => {
    const cluster = await rig.own(startCluster({ args: ['--cluster-require-full-coverage', 'no'] }));
    // The shard of the bare prefix, which the boot looks at first.
    const down = await cluster.primaryOf('lock:');
    const owners = await Promise.all(KEYS.map((key) => cluster.primaryOf(`lock:${key}`)));
    await down.kill();
    const { locks } = await rig.app({ ...cluster.options, ttl });
    await locks.acquire(
      KEYS.filter((_, index) => owners[index] !== down),
      { wait: '20s' },
    );
    await expect(locks.tryAcquire(KEYS[owners.indexOf(down)])).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
  });

  scenario('shards that pass for one server, as behind a proxy, are sent one key at a time', async (rig) => {
    const server = await rig.server('--cluster-enabled', 'yes');
    await server.admin.call('CLUSTER', 'ADDSLOTS', ...Array(16_384).keys());
    await waitFor(async () => (await server.admin.cluster('INFO')).includes('cluster_state:ok'));
    // Without INFO, the app cannot tell that this is a Cluster.
    await server.admin.acl('SETUSER', 'app', 'on', '>secret', ...LEAST_ACL, '-info');
    const { locks } = await rig.app({ redis: `redis://app:secret@${server.address}` });
    expect(await locks.withLock(KEYS, { wait: 0 }, () => keysOn(server))).toHaveLength(KEYS.length);
    await emptied(server);
  });
});
