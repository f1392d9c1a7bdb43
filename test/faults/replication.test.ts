import { expect } from '@jest/globals';
import { describeNative } from '../support/describe-native.js';
import { lagReplica } from '../support/replication.js';
import { startPrimary } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';
import { callsOf, expectExclusive } from './checks.js';
import { LEAST_ACL } from './least-acl.js';
import { scenario } from './rig.js';

const ttl = 3000;

describeNative('a primary with a replica', () => {
  scenario('a grant does not wait for it', async (rig) => {
    const { primary, replicas, options } = await rig.own(startPrimary({ replicas: 1 }));
    const { locks } = await rig.app(options);
    replicas[0].freeze();
    await locks.withLock('k', { wait: 0 }, (lock) => lock.extend('10s'));
    expect(await callsOf(/^wait$/, primary)).toBe(0);
  });

  scenario('where the server hides its identity, a grant is on the replica by the time the caller has it', async (rig) => {
    const { primary, replicas } = await rig.own(startPrimary({ replicas: 1 }));
    const link = await rig.proxy(primary);
    await replicas[0].admin.replicaof(link.host, link.port);
    await waitFor(async () => (await primary.admin.set('sync', '')) && primary.admin.wait(1, 100));
    await primary.admin.acl('SETUSER', 'app', 'on', '>secret', ...LEAST_ACL, '-info');
    const { locks } = await rig.app({ redis: `redis://app:secret@${primary.address}` });
    link.delay(30);
    for (const key of ['x', 'y']) {
      expect(await locks.withLock(key, () => replicas[0].admin.exists(`lock:${key}`))).toBe(1);
    }
  });

  for (const fault of ['kill', 'freeze']) {
    scenario(`when the replica dies, grants and holders go on: ${fault}`, async (rig) => {
      const { replicas, options } = await rig.own(startPrimary({ replicas: 1 }));
      const { locks } = await rig.app({ ...options, ttl });
      const held = await locks.acquire('held');
      await replicas[0][fault]();
      expect(await locks.withLock('k', { wait: 0 }, async () => 'entered')).toBe('entered');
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
