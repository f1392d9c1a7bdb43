import { expect } from '@jest/globals';
import { LockUnavailableError } from 'nestjs-redis-lock';
import { describeNative } from '../support/describe-native.js';
import { lagReplica } from '../support/replication.js';
import { startPrimary } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';
import { emptied, expectExclusive } from './checks.js';
import { scenario } from './rig.js';

const ttl = 3000;

describeNative('a primary with a replica', () => {
  scenario('a grant is on the replica by the time the caller has it', async (rig) => {
    const { primary, replicas, options } = await rig.own(startPrimary({ replicas: 1 }));
    const link = await rig.proxy(primary);
    await replicas[0].admin.replicaof(link.host, link.port);
    await waitFor(async () => (await replicas[0].info('replication')).master_link_status === 'up');
    const { locks } = await rig.app(options);
    link.delay(100);
    for (const key of ['x', 'y']) {
      expect(await locks.withLock(key, () => replicas[0].admin.exists(`lock:${key}`))).toBe(1);
    }
  });

  scenario(
    'without its acknowledgement a grant fails and is rolled back, while a release goes through',
    async (rig) => {
      const { primary, replicas, options } = await rig.own(startPrimary({ replicas: 1 }));
      const { locks } = await rig.app({ ...options, ttl: '1m' });
      const held = await locks.acquire('held');
      replicas[0].freeze();
      await held.release();
      expect(await primary.admin.exists('lock:held')).toBe(0);
      await expect(locks.tryAcquire('k')).rejects.toBeInstanceOf(LockUnavailableError);
      await emptied(primary);
      replicas[0].thaw();
      await locks.acquire('k');
    },
  );

  for (const fault of ['kill', 'freeze']) {
    scenario(`when the replica dies, grants pause for at most one ttl, and holders go on: ${fault}`, async (rig) => {
      const { replicas, options } = await rig.own(startPrimary({ replicas: 1 }));
      const { locks } = await rig.app({ ...options, ttl });
      const held = await locks.acquire('held');
      await replicas[0][fault]();
      // The extra time is for the attempt that follows the pause.
      expect(await locks.withLock('k', { wait: ttl + 1500 }, async () => 'entered')).toBe('entered');
      await held.extend(ttl);
    });
  }

  scenario('when an endpoint moves to a replica that lagged, locks stay exclusive and tokens rise', async (rig) => {
    const { primary, replicas } = await rig.own(startPrimary({ replicas: 1 }));
    const endpoint = await rig.proxy(primary);
    const [holder, rival] = await rig.pair({ redis: endpoint.url, ttl });
    await lagReplica(replicas[0]);
    const lock = await holder.acquire('k');
    await primary.kill();
    await replicas[0].admin.replicaof('NO', 'ONE');
    endpoint.targetPort = replicas[0].port;
    await expectExclusive(lock, rival, 'k', ttl + 2000);
  });

  scenario('a primary that is demoted with its clients still connected is left for the new one', async (rig) => {
    const { primary, replicas } = await rig.own(startPrimary({ replicas: 1 }));
    const endpoint = await rig.proxy(primary);
    const [holder, rival] = await rig.pair({ redis: endpoint.url, ttl });
    const lock = await holder.acquire('k');
    await replicas[0].admin.replicaof('NO', 'ONE');
    await primary.admin.replicaof(replicas[0].host, replicas[0].port);
    endpoint.targetPort = replicas[0].port;
    await expectExclusive(lock, rival, 'k', ttl + 2000);
  });

  scenario(
    'when the address moves to a promoted replica, an app still connected to the old primary follows',
    async (rig) => {
      const { primary, replicas } = await rig.own(startPrimary({ replicas: 1 }));
      const endpoint = await rig.proxy(primary);
      const [holder, waiter] = await rig.pair({ redis: endpoint.url, ttl });
      const lock = await holder.acquire('k');
      await replicas[0].admin.replicaof('NO', 'ONE');
      endpoint.targetPort = replicas[0].port;
      const { locks: newcomer } = await rig.app({ redis: endpoint.url, ttl });
      await expectExclusive(lock, newcomer, 'k', ttl + 2000);
      await expectExclusive(await waiter.acquire('later'), newcomer, 'later', 500);
    },
  );
});
