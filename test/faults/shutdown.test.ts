import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { waitFor } from '../support/wait-for.js';
import { queued } from './checks.js';
import { scenario } from './rig.js';

scenario(
  'on close, waiters are refused, the holder is renewed until it is done, and the process exits',
  async (rig) => {
    const server = await rig.server();
    const [worker, { locks }] = await Promise.all([rig.worker({ redis: server.url }), rig.app({ redis: server.url })]);
    await locks.acquire('taken');
    const hold = await worker.call('acquire', 'job', { ttl: 1500 });
    const waiter = worker.call('acquire', 'taken', { wait: '1m' });
    await queued(locks, 'taken');

    const closed = worker.call('close');
    await expect(waiter).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
    await queued(locks, 'taken', 0);
    expect(await locks.tryAcquire('job', { wait: 2000 })).toBeNull();
    await worker.call('assertHeld', hold);
    await worker.call('release', hold);
    await closed;
    expect(await worker.exited).toBe(0);
    expect(await locks.tryAcquire('job')).not.toBeNull();
  },
);

scenario('a holder that outstays shutdownTimeout is told, and every connection closes', async (rig) => {
  const server = await rig.server();
  const app = await rig.app({ redis: server.url, shutdownTimeout: 200 });
  const { signal } = await app.locks.acquire('k');
  await app.close();
  expect(signal.reason).toMatchObject({ code: 'LOCK_LOST' });
  await waitFor(async () => (await server.info('clients')).connected_clients === '1');
});

for (const fault of ['blackHole', 'refuse']) {
  scenario(`the process exits although Redis cannot be reached: ${fault}`, async (rig) => {
    const proxy = await rig.proxy(await rig.server());
    const worker = await rig.worker({ redis: proxy.url, shutdownTimeout: 200 });
    await worker.call('acquire', 'k');
    proxy[fault]();
    const waiter = worker.call('acquire', 'other').catch((error) => error.code);
    await sleep(100);
    await worker.call('close');
    expect([await waiter, await worker.exited, worker.output]).toEqual(['LOCK_UNAVAILABLE', 0, '']);
  });
}
