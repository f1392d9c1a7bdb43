import { expect } from '@jest/globals';
import { LockUsageError } from 'nestjs-redis-lock';
import { waitFor } from '../support/wait-for.js';
import { emptied, keysOn } from './checks.js';
import { scenario } from './rig.js';

const limited = (rig, policy) => rig.server('--maxmemory', '8mb', '--maxmemory-policy', policy);

/** Evicts every key that has a TTL, and leaves Redis refusing writes. */
async function exhaustMemory({ admin }) {
  await admin.set('cached', 'x', 'EX', 600);
  await admin.config('SET', 'maxmemory', 1);
  await waitFor(async () => (await admin.exists('cached')) === 0);
  await expect(admin.set('more', 'x')).rejects.toThrow(/OOM/);
}

for (const policy of ['volatile-lru', 'volatile-ttl', 'noeviction']) {
  scenario(`with memory full under ${policy}, a held lock stays, renews and is released`, async (rig) => {
    const server = await limited(rig, policy);
    const [holder, rival] = await rig.pair({ redis: server.url });
    const locks = [await holder.acquire('k', { ttl: 1500 }), await holder.acquire('r', { ttl: 1500, mode: 'read' })];
    if (policy === 'noeviction') await server.admin.config('SET', 'maxmemory', 1);
    else await exhaustMemory(server);
    await expect(rival.acquire('k', { wait: 2000 })).rejects.toMatchObject({
      code: expect.stringMatching(/BUSY|UNAV/),
    });
    for (const lock of locks) lock.assertHeld();
    await Promise.all(locks.map((lock) => lock.release()));
    await emptied(server);
  });
}

scenario('a volatile policy that is set while the app runs protects the locks already held', async (rig) => {
  const server = await rig.server();
  const lock = await (await rig.app({ redis: server.url })).locks.acquire('k', { ttl: 3000 });
  await server.admin.config('SET', 'maxmemory', '8mb', 'maxmemory-policy', 'volatile-lru');
  await waitFor(async () => (await server.admin.pttl('lock:k')) === -1);
  await exhaustMemory(server);
  await lock.extend(3000);
});

scenario(
  "under a volatile policy, a crashed holder's lock is taken over, and its other keys are cleared",
  async (rig) => {
    const server = await limited(rig, 'volatile-lru');
    const [worker, { locks }] = await Promise.all([rig.worker({ redis: server.url }), rig.app({ redis: server.url })]);
    await server.admin.set('lock:data', 'not a lock');
    await locks.acquire('living');
    await worker.call('acquire', ['k', 'never asked for again'], { ttl: 1500 });
    await worker.kill();
    await locks.withLock('k', { wait: 2500 }, async () => {});
    await waitFor(async () => (await server.admin.exists('lock:never asked for again')) === 0);
    expect(await keysOn(server)).toEqual(['lock:data', 'lock:living']);
  },
);

scenario('a prefix with pattern characters is cleared too', async (rig) => {
  const server = await limited(rig, 'volatile-lru');
  const proxy = await rig.proxy(server);
  const [crashing] = await rig.pair({ redis: proxy.url, prefix: '[a]*\\:' }, { redis: server.url, prefix: '[a]*\\:' });
  await crashing.acquire('k', { ttl: 1000 });
  proxy.refuse();
  expect(await server.admin.pttl('[a]*\\:k')).toBe(-1);
  await emptied(server);
});

scenario('an allkeys policy that is set while the app runs stops grants until it is undone', async (rig) => {
  const server = await limited(rig, 'noeviction');
  const { locks } = await rig.app({ redis: server.url });
  const attempt = () => locks.withLock('k', { wait: 0 }, async () => null).catch((error) => error);
  await server.admin.config('SET', 'maxmemory-policy', 'allkeys-lfu');
  expect((await waitFor(attempt)).message).toContain('allkeys-lfu');
  await server.admin.config('SET', 'maxmemory-policy', 'noeviction');
  await locks.acquire('k');
});

for (const policy of ['allkeys-lru', 'allkeys-random']) {
  scenario(`${policy} with a memory limit is refused at boot, naming the policy and the fix`, async (rig) => {
    const boot = rig.app({ redis: (await limited(rig, policy)).url });
    await expect(boot).rejects.toBeInstanceOf(LockUsageError);
    await expect(boot).rejects.toThrow(new RegExp(`${policy}.*noeviction`));
  });
}

scenario('an allkeys policy with no memory limit evicts nothing, and is accepted', async (rig) => {
  const { locks } = await rig.app({ redis: (await rig.server('--maxmemory-policy', 'allkeys-lru')).url });
  expect(await locks.tryAcquire('k')).not.toBeNull();
});
