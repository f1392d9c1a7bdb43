import { expect } from '@jest/globals';
import { LockHealthIndicator, LockUsageError } from 'nestjs-redis-lock';
import { describeNative } from '../../support/describe-native.js';
import { waitFor } from '../../support/wait-for.js';
import { keysOn } from '../checks.js';
import { scenario } from '../rig.js';
import { SITES, TAG } from './site.js';

const UP = { locks: { status: 'up' } };
const DOWN = { locks: { status: 'down', code: 'LOCK_UNAVAILABLE' } };

const healthOf = ({ context }) => context.get(LockHealthIndicator).isHealthy();
const recovered = async (app) => waitFor(async () => (await healthOf(app)).locks.status === 'up');

for (const [name, start] of Object.entries(SITES)) {
  describeNative(`health on ${name}`, () => {
    scenario('is down whenever no lock can be granted', async (rig) => {
      const site = await start(rig);
      const far = await site.proxied();
      const [app] = await Promise.all([rig.app(site.options()), rig.app({ ...far.options, heartbeatTimeout: 3000 })]);
      const onAll = (...command) => Promise.all(site.primaries.map(({ admin }) => admin.call(...command)));
      await recovered(app);

      for (const [fault, cure, cause] of [
        [['ACL', 'SETUSER', 'app', '-@scripting'], ['ACL', 'SETUSER', 'app', '+eval', '+evalsha'], /ACL/],
        [['CONFIG', 'SET', 'min-replicas-to-write', 5], ['CONFIG', 'SET', 'min-replicas-to-write', 0], /NOREPLICAS/],
      ]) {
        await onAll(...fault);
        if (name === 'a quorum') {
          await expect(app.locks.checkHealth()).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
          // A quorum is up with a majority, so one node may report the previous fault until its next heartbeat.
          await waitFor(() => app.locks.checkHealth().catch(({ message }) => cause.test(message)), 2000);
        }
        await expect(app.locks.checkHealth()).rejects.toThrow(cause);
        expect((await healthOf(app)).locks.status).toBe('down');
        await onAll(...cure);
        await recovered(app);
      }
      await onAll('CONFIG', 'SET', 'maxmemory', '1gb', 'maxmemory-policy', 'allkeys-lru');
      await waitFor(() => app.locks.checkHealth().catch(({ message }) => message.includes('allkeys-lru')));
      await onAll('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
      await recovered(app);
      await waitFor(async () => (await keysOn(...site.primaries)).length === 0);

      for (const proxy of far.proxies) proxy.refuse();
      await onAll('FLUSHALL');
      expect(await healthOf(app)).toEqual(DOWN);
      await app.locks.acquire(`${TAG}k`);
      expect(await healthOf(app)).toEqual(UP);

      await Promise.all(site.primaries.map((server) => server.kill()));
      expect(await healthOf(app)).toEqual(DOWN);
    });
  });
}

scenario('a pause logs its cause and who is awaited, then its length, and nothing else', async (rig) => {
  const server = await rig.server();
  const [awaited, witness] = await Promise.all([rig.worker({ redis: server.url, heartbeatTimeout: 2000 }), rig.worker({ redis: server.url })]);
  const warnings = async () => (await witness.call('logs')).filter((line) => !line.startsWith('log:'));
  expect(await warnings()).toEqual([]);
  await awaited.kill();
  await server.admin.flushdb();
  await witness.call('acquire', 'k');
  expect(await warnings()).toEqual([
    expect.stringMatching(`^warn: Grants pause: the roster of instances is gone.* at most 2000 ms for ".+" pid ${awaited.pid} to`),
    expect.stringMatching(/^warn: Grants resume, after a pause of \d{4} ms/),
  ]);
});

scenario('boot takes and releases a real lock', async (rig) => {
  const server = await rig.server('--notify-keyspace-events', 'Eg$');
  const watcher = server.admin.duplicate();
  rig.defer(() => watcher.disconnect());
  const events = [];
  watcher.on('pmessage', (_, channel, key) => key.includes('{0}:probe:') && events.push(channel.split(':')[1]));
  await watcher.psubscribe('__keyevent@0__:set', '__keyevent@0__:del');
  await rig.app({ redis: server.url });
  await watcher.ping();
  expect([events[0], events.at(-1), await keysOn(server)]).toEqual(['set', 'del', []]);
});

for (const [barred, args, cause] of [
  ['TIME', ['--rename-command', 'TIME', ''], /TIME/],
  ['EVAL', ['--rename-command', 'EVAL', '', '--rename-command', 'EVALSHA', ''], /EVAL/],
  ['DEL', ['--user', 'default', 'on', 'nopass', '~*', '&*', '+@all', '-del'], /ACL/],
]) {
  scenario(`a server with no ${barred} fails the boot by name`, async (rig) => {
    const boot = rig.app({ redis: (await rig.server(...args)).url });
    await expect(boot).rejects.toBeInstanceOf(LockUsageError);
    await expect(boot).rejects.toThrow(cause);
  });
}
