import { expect } from '@jest/globals';
import { describeNative } from '../support/describe-native.js';
import { startPrimary } from '../support/topology.js';
import { expectExclusive } from './checks.js';
import { scenario } from './rig.js';

describeNative('a server that forbids a command', () => {
  for (const command of ['INFO', 'WAIT']) {
    for (const [how, args, rule] of [
      ['by ACL', [], `-${command}`],
      ['by not having it', ['--rename-command', command, `hidden-${command}`], '+@all'],
    ]) {
      scenario(
        `without ${command} (${how}), locking works, and one line at boot says what rests on the server`,
        async (rig) => {
          const hidesInfo = args.includes('INFO');
          const { primary } = hidesInfo
            ? { primary: await rig.server(...args) }
            : await rig.own(startPrimary({ replicas: 1, args }));
          await primary.admin.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all', rule);
          const options = { redis: `redis://app:secret@${primary.address}` };
          const [worker, [a, b]] = await Promise.all([rig.worker(options), rig.pair(options)]);
          const mentions = async () => (await worker.call('logs')).filter((line) => line.includes(command));
          expect(await mentions()).toHaveLength(1);

          await worker.call('release', await worker.call('acquire', 'k', { wait: 0 }));
          const lock = await a.acquire('k', { ttl: 1500 });
          await expectExclusive(lock, b, 'k', 2000);
          expect(lock.signal.aborted).toBe(false);
          expect([await mentions(), worker.output]).toEqual([[expect.any(String)], '']);
        },
      );
    }
  }
});
