import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { NotFoundException } from '@nestjs/common';
import { expect } from '@jest/globals';
import { LockUnavailableError } from 'nestjs-redis-lock';
import { startInstance } from '../contract/instance.js';
import { waitFor } from '../support/wait-for.js';
import { behindProxy } from './behind-proxy.js';
import { scenario } from './rig.js';

for (const fault of ['refuse', 'blackHole', 'dropReplies']) {
  scenario(`a holder that is cut off is told before anyone enters, and locks again later: ${fault}`, async (rig) => {
    const { proxy, far, near } = await behindProxy(rig);
    const { signal } = await far.acquire('k', { ttl: 1500 });
    proxy[fault]();
    expect(await near.withLock('k', async () => signal.reason)).toMatchObject({ code: 'LOCK_LOST' });
    proxy.heal();
    expect(await far.withLock('k', async () => 'entered')).toBe('entered');
  });
}

for (const fault of ['refuse', 'pause', 'blackHole']) {
  scenario(`a holder keeps its lock when the link drops for just under half the ttl: ${fault}`, async (rig) => {
    const ttl = 4000;
    const { proxy, far, near } = await behindProxy(rig);
    const lock = await far.acquire('k', { ttl });
    // The worst moment: just before a renewal, when a third of the lease is spent.
    await sleep(ttl * 0.3);
    proxy[fault]();
    await sleep(ttl * 0.45);
    proxy.heal();
    expect(await near.tryAcquire('k', { wait: ttl / 2 })).toBeNull();
    lock.assertHeld();
  });
}

scenario("when the work throws and the release fails too, the caller gets the work's error", async (rig) => {
  const { proxy, far } = await behindProxy(rig);
  const error = new NotFoundException();
  const work = far.withLock('k', async () => {
    proxy.refuse();
    throw error;
  });
  await expect(work).rejects.toBe(error);
});

scenario('when only the release fails, the result stands and the failure is logged', async (rig) => {
  const { proxy, far, logs } = await behindProxy(rig);
  expect(await far.withLock('unreleased', async () => (proxy.blackHole(), 'result'))).toBe('result');
  await waitFor(() => logs.some((line) => /unreleased/.test(line)));
});

for (const fault of ['refuse', 'blackHole']) {
  scenario(`an outage is unavailable, and never busy, null or a skip: ${fault}`, async (rig) => {
    const proxy = await rig.proxy(await rig.server());
    const { locks, decorated, close } = await startInstance({ redis: proxy.url });
    rig.defer(close);
    const events = [];
    locks.events$.subscribe(({ type }) => events.push(type));
    proxy[fault]();
    const outcomes = await Promise.allSettled([
      locks.acquire('k', { wait: 500 }),
      locks.acquire('k', { wait: 500 }),
      locks.tryAcquire('k'),
      locks.tryAcquire(['x', 'y']),
      decorated.tick('job', async () => {}),
      locks.inspect('k'),
      locks.forceRelease('k'),
    ]);
    expect(outcomes.map(({ reason }) => reason)).toEqual(outcomes.map(() => expect.any(LockUnavailableError)));
    expect(events).toEqual(Array(5).fill('unavailable'));
  });

  scenario(`an app boots with a warning while Redis is away, and locks once it is back: ${fault}`, async (rig) => {
    const proxy = await rig.proxy(await rig.server());
    proxy[fault]();
    const worker = await rig.worker({ redis: proxy.url });
    expect(await worker.call('logs')).toContainEqual(expect.stringMatching(/^warn/));
    await expect(worker.call('tryAcquire', 'k')).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
    const waiter = worker.call('acquire', 'k', { wait: '20s' });
    proxy.heal();
    expect(await waiter).toMatchObject({ token: expect.any(Number) });
  });
}

scenario('a leader that is cut off steps down before its successor starts, and leads again later', async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  const first = far.lead('k', { ttl: 1500 }, ({ signal }) => once(signal, 'abort'));
  await waitFor(() => first.isLeader);
  proxy.blackHole();
  expect(await near.withLock('k', async () => first.isLeader)).toBe(false);
  proxy.heal();
  await waitFor(() => first.isLeader);
  await first.stop();
});

scenario('over a link with a round trip of 600 ms, a busy key is busy and a free one is granted', async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  await near.acquire('taken');
  proxy.delay(300);
  const lock = await far.tryAcquire('k', { ttl: 3000 });
  expect(await far.tryAcquire('taken')).toBeNull();
  expect(await near.tryAcquire('k', { wait: 4000 })).toBeNull();
  lock.assertHeld();
});

scenario('a call for several keys waits out an outage that is longer than one attempt', async (rig) => {
  const { proxy, far } = await behindProxy(rig);
  proxy.refuse();
  const transfer = far.withLock(['x', 'y'], { wait: '20s' }, async () => 'entered');
  await expect(far.tryAcquire('z', { wait: 3500 })).rejects.toBeInstanceOf(LockUnavailableError);
  proxy.heal();
  expect(await transfer).toBe('entered');
});
