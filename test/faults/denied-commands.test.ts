import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { startCluster } from '../support/cluster.js';
import { describeNative } from '../support/describe-native.js';
import { startPrimary } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';
import { callsOf, deniedBy, expectExclusive, expectPush } from './checks.js';
import { LEAST_ACL } from './least-acl.js';
import { scenario } from './rig.js';

describeNative('a server that forbids a command', () => {
  for (const [command, how] of [
    ['INFO', 'denies'],
    ['WAIT', 'denies'],
    ['WAIT', 'lacks'],
  ]) {
    scenario(`locking works where it ${how} ${command}, and boot says so if anything rests on it`, async (rig) => {
      const args = how === 'lacks' ? ['--rename-command', command, `hidden-${command}`] : [];
      const { primary } = await rig.own(startPrimary({ replicas: 1, args }));
      await primary.admin.acl(
        'SETUSER',
        'app',
        'on',
        '>secret',
        '~*',
        '&*',
        '+@all',
        ...(how === 'denies' ? [`-${command}`] : []),
      );
      const options = { redis: `redis://app:secret@${primary.address}` };
      const [worker, [a, b]] = await Promise.all([rig.worker(options), rig.pair(options)]);
      const mentions = async () => (await worker.call('logs')).filter((line) => line.includes(command));
      // WAIT is needed only where the identity is hidden.
      const lines = command === 'INFO' ? [expect.stringContaining('does not show its identity')] : [];
      expect(await mentions()).toEqual(lines);

      await worker.call('release', await worker.call('acquire', 'k', { wait: 0 }));
      const lock = await a.acquire('k', { ttl: 1500 });
      await expectExclusive(lock, b, 'k', 2000);
      expect(lock.signal.aborted).toBe(false);
      expect([await mentions(), worker.output]).toEqual([lines, '']);
    });
  }

  scenario('a call on a key that the ACL denies is refused, and nothing is repeated afterwards', async (rig) => {
    const server = await rig.server('--user', 'app', 'on', '>secret', '~lock:[^z]*', '&*', '+@all');
    const { locks } = await rig.app({ redis: `redis://app:secret@${server.address}`, ttl: '1h' });
    const outcomes = await Promise.allSettled(['z1', 'z2', 'z3'].map((key) => locks.acquire(key)));
    expect(outcomes.map(({ reason }) => reason?.message)).toEqual(Array(3).fill(expect.stringMatching(/ACL/)));
    await locks.withLock('allowed', () => sleep(300));
    await server.admin.acl('LOG', 'RESET');
    await sleep(1500);
    expect(await deniedBy(server)).toEqual([]);
  });

  scenario(
    'the least ACL is enough during a slot migration and with memory full, and has nothing spare',
    async (rig) => {
      const cluster = await rig.own(startCluster({ args: ['--maxmemory-policy', 'volatile-lru'], nodeTimeout: 5000 }));
      const { servers, options } = cluster;
      for (const { admin } of servers) await admin.acl('SETUSER', 'app', 'on', '>secret', ...LEAST_ACL);
      const [a, b] = await rig.pair({
        cluster: { ...options.cluster, redisOptions: { username: 'app', password: 'secret' } },
      });
      await expectPush(a, b, 'k', servers);
      const lock = await a.acquire('k');
      const migration = await cluster.beginMigration('lock:k');
      await migration.moveKeys();
      await lock.extend('10s');
      await migration.finish();
      await migration.target.admin.config('SET', 'maxmemory', 1);
      await lock.extend('10s');
      await lock.release();

      // A Cluster has only database 0, and WAIT is for a server with replicas or a hidden identity.
      const commands = LEAST_ACL.filter((rule) => /^\+(?!select|wait)/.test(rule)).map((rule) => rule.slice(1));
      for (const command of commands)
        await waitFor(() => callsOf(new RegExp(`^${command.replace('|', '.')}$`), ...servers));
      expect(await deniedBy(...servers)).toEqual([]);
    },
  );
});
