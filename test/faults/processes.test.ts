import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { machineTime } from '../support/clock.js';
import { waitFor } from '../support/wait-for.js';
import { emptied, queued } from './checks.js';
import { scenario } from './rig.js';

const TTL = 2000;

async function workerAndApp(rig) {
  const server = await rig.server();
  const options = { redis: server.url };
  const [worker, { locks }] = await Promise.all([rig.worker(options), rig.app(options)]);
  return { server, worker, locks };
}

scenario('four processes lose no update under the lock, with rising tokens, and lose some without it', async (rig) => {
  const { url, admin } = await rig.server();
  const workers = await Promise.all([1, 2, 3, 4].map(() => rig.worker({ redis: url })));
  const increment = async (job) =>
    (
      await Promise.all(workers.map((worker) => worker.call('increment', { url, callers: 1, rounds: 250, ...job })))
    ).flat();

  const writes = await increment({ counter: 'locked', key: 'k', callers: 5, rounds: 50, options: { wait: '1m' } });
  expect(await admin.get('locked')).toBe('1000');
  const tokens = writes.sort((x, y) => x.value - y.value).map(({ token }) => token);
  expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));

  await increment({ counter: 'unlocked', callers: 5, rounds: 50 });
  expect(Number(await admin.get('unlocked'))).toBeLessThan(1000);
});

scenario('when the holder is killed, the next waiter enters within its ttl plus 1 s', async (rig) => {
  const { worker, locks } = await workerAndApp(rig);
  const hold = await worker.call('acquire', 'k', { ttl: TTL });
  const waiter = locks.acquire('k');
  await queued(locks, 'k');
  await worker.kill();
  const killedAt = machineTime();
  expect((await waiter).token).toBeGreaterThan(hold.token);
  expect(machineTime() - killedAt).toBeLessThan(TTL + 1000);
});

scenario('a dead reader expires while a living one renews', async (rig) => {
  const { worker, locks } = await workerAndApp(rig);
  await worker.call('acquire', 'k', { mode: 'read', ttl: TTL });
  const living = await locks.acquire('k', { mode: 'read', ttl: TTL });
  await worker.kill();
  await waitFor(async () => (await locks.inspect('k')).holders.length === 1);
  expect(await locks.tryAcquire('k')).toBeNull();
  await living.release();
  expect(await locks.tryAcquire('k')).not.toBeNull();
});

scenario("a dead holder's permit comes back while the other permit stays taken", async (rig) => {
  const { worker, locks } = await workerAndApp(rig);
  const options = { limit: 2, ttl: TTL };
  await worker.call('acquire', 'k', options);
  const living = await locks.acquire('k', options);
  await worker.kill();
  await locks.acquire('k', { ...options, wait: TTL + 1000 });
  expect(await locks.tryAcquire('k', options)).toBeNull();
  living.assertHeld();
});

for (const fault of ['kill', 'freeze']) {
  scenario(`a waiting process delays those behind it by at most 2 s: ${fault}`, async (rig) => {
    const { worker, locks, server } = await workerAndApp(rig);
    const behind = await rig.app({ redis: server.url });
    const lock = await locks.acquire('k');
    const first = worker.call('acquire', 'k', { wait: '1m' }).catch(() => 'killed');
    await queued(locks, 'k');
    const second = behind.locks.acquire('k');
    await queued(locks, 'k', 2);
    await worker[fault]();
    await lock.release();
    const releasedAt = machineTime();
    const next = await second;
    expect(machineTime() - releasedAt).toBeLessThan(2000);

    worker.thaw();
    await next.release();
    expect(await first).toEqual(fault === 'kill' ? 'killed' : expect.objectContaining({ id: 0 }));
  });
}

scenario('a holder frozen past its lease is told when it wakes, and does not recreate the key', async (rig) => {
  const { worker, locks, server } = await workerAndApp(rig);
  const hold = await worker.call('acquire', 'k', { ttl: TTL });
  worker.freeze();
  await locks.withLock('k', async () => {});
  await emptied(server);
  const monitor = await server.admin.monitor();
  rig.defer(() => monitor.disconnect());
  const writes = [];
  monitor.on('monitor', (_, [command, key]) => /set/i.test(command) && writes.push(key));
  const verdict = worker.call('assertHeld', hold);
  worker.thaw();
  await expect(verdict).rejects.toMatchObject({ code: 'LOCK_LOST' });
  expect(await worker.call('abortedAt', hold)).not.toBeNull();
  await sleep(TTL / 2);
  expect(writes).toContainEqual(expect.stringContaining('__roster__'));
  expect(writes).not.toContain('lock:k');
});

scenario('forceRelease of a frozen holder waits for its lease to run out', async (rig) => {
  const { worker, locks } = await workerAndApp(rig);
  const hold = await worker.call('acquire', 'k', { ttl: TTL });
  worker.freeze();
  await locks.forceRelease('k');
  const verdict = worker.call('assertHeld', hold);
  worker.thaw();
  await expect(verdict).rejects.toMatchObject({ code: 'LOCK_LOST' });
  expect(await locks.tryAcquire('k')).not.toBeNull();
});
