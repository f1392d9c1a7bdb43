import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { waitFor } from '../support/wait-for.js';
import { behindProxy } from './behind-proxy.js';
import { callsOf, expectPush, queued } from './checks.js';
import { scenario } from './rig.js';

/** Releases just after a poll, which is the worst moment. A busy machine may need several tries; a slow poll never passes. */
async function expectEntryWithin250ms(holder, waiter, beforeRelease = async () => {}) {
  await waitFor(async function entersWithin250ms() {
    const lock = await holder.acquire('k');
    const entry = waiter.withLock('k', async () => performance.now());
    await queued(holder, 'k');
    await beforeRelease();
    const releasedAt = performance.now();
    await lock.release();
    return (await entry) - releasedAt < 250;
  });
}

scenario('a release wakes the next instance by push, and no other', async (rig) => {
  const { server, proxy, far, near } = await behindProxy(rig);
  const { locks: next } = await rig.app({ redis: server.url });
  await expectPush(near, far, 'k', [server]);

  const lock = await near.acquire('k');
  const second = next.acquire('k');
  await queued(near, 'k');
  const third = far.acquire('k');
  await queued(near, 'k', 2);
  const traffic = proxy.record();
  await lock.release();
  const held = await second;
  await far.inspect('k');
  expect(traffic.replies).not.toContain('\r\nmessage\r\n');
  await held.release();
  await third;
  await waitFor(() => traffic.replies.includes('\r\nmessage\r\n'));
});

scenario('when the wake-up is lost, the waiter enters within 250 ms; push then comes back', async (rig) => {
  const server = await rig.server();
  const [holder, waiter] = await rig.pair({ redis: server.url });
  await expectPush(holder, waiter, 'k', [server]);
  await expectEntryWithin250ms(holder, waiter, () => server.admin.client('KILL', 'TYPE', 'pubsub'));
  await expectPush(holder, waiter, 'k', [server]);
});

for (const rule of ['resetchannels', '-@pubsub']) {
  scenario(`when pub/sub is denied by ${rule}, the waiter enters within 250 ms`, async (rig) => {
    const server = await rig.server();
    await server.admin.acl('SETUSER', 'default', rule);
    await expectEntryWithin250ms(...(await rig.pair({ redis: server.url })));
    expect(await callsOf(/publish/, server)).toBe(0);
  });
}

scenario("a release between a waiter's failed attempt and its reply is not missed", async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  const lock = await near.acquire('k');
  proxy.holdReplies();
  const waiter = far.acquire('k', { wait: 3000 });
  await queued(near, 'k');
  await lock.release();
  proxy.heal();
  expect((await waiter).token).toBeGreaterThan(lock.token);
});

scenario('a subscriber whose socket is half-open is replaced', async (rig) => {
  const { server, proxy, far, near } = await behindProxy(rig);
  await expectPush(near, far, 'k', [server]);
  proxy.blackHole();
  await sleep(50);
  proxy.heal();
  await expectPush(near, far, 'k', [server]);
});

scenario('when the key is deleted by hand, the holder is told, and a waiter sits out the lease that it saw', async (rig) => {
  const server = await rig.server();
  const [holder, waiter] = await rig.pair({ redis: server.url });
  const lock = await holder.acquire('k', { ttl: 3000 });
  const entry = waiter.acquire('k', { wait: 3000 + 1000 });
  await queued(holder, 'k');
  await server.admin.del('lock:k');
  const next = await entry;
  expect([lock.signal.aborted, next.token > lock.token]).toEqual([true, true]);
  await lock.release();
  await next.extend('10s');
});
