import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { waitFor } from '../support/wait-for.js';
import { behindProxy } from './behind-proxy.js';
import { emptied } from './checks.js';
import { scenario } from './rig.js';

/** Long enough that an orphan would outlast the test. */
const LONG = { ttl: '5m' };

const stored = (server) => waitFor(() => server.admin.exists('lock:k'));

for (const [kind, options] of Object.entries({ lock: LONG, semaphore: { ...LONG, limit: 2 } })) {
  scenario(`an acquire whose reply is lost still gives one hold on a ${kind}, and leaves no orphan`, async (rig) => {
    const { server, proxy, far, near } = await behindProxy(rig);
    proxy.dropReplies();
    const attempt = far.acquire('k', options);
    await stored(server);
    proxy.cut();
    proxy.heal();
    const lock = await attempt;
    expect((await near.inspect('k')).holders).toMatchObject([{ token: lock.token }]);
    await lock.release();
    await emptied(server);
  });
}

scenario('an acquire that gave up with its reply lost leaves no orphan once the link is back', async (rig) => {
  const { server, proxy, far } = await behindProxy(rig);
  proxy.dropReplies();
  await expect(far.tryAcquire('k', LONG)).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
  await stored(server);
  proxy.heal();
  await emptied(server);
});

scenario('a release whose reply is lost reports no loss, and its repeat spares the next holder', async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  const lock = await far.acquire('k', LONG);
  proxy.dropReplies();
  const released = lock.release();
  const next = await near.acquire('k');
  proxy.cut();
  proxy.heal();
  await released;
  expect(await far.tryAcquire('k', { wait: 300 })).toBeNull();
  await next.extend('10s');
});

scenario('a release that never arrived is sent again', async (rig) => {
  const { server, proxy, far } = await behindProxy(rig);
  const lock = await far.acquire('k', LONG);
  proxy.blackHole();
  const released = lock.release();
  await sleep(100);
  proxy.cut();
  proxy.heal();
  await released;
  await emptied(server);
});

/** Sends what `send` sends, and strands it in the proxy until `heal()`. The library's retry overtakes it. */
async function overtaken(proxy, send) {
  const traffic = proxy.record();
  proxy.holdRequests();
  const outcome = send();
  await waitFor(() => traffic.requests.includes('lock:k'));
  proxy.strandRequests();
  return outcome;
}

scenario('an acquire that arrives after its own retry and release leaves no orphan', async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  await (await overtaken(proxy, () => far.acquire('k', LONG))).release();
  proxy.heal();
  await sleep(100);
  expect(await near.tryAcquire('k', { wait: 5000 })).not.toBeNull();
});

scenario("a release that arrives late does not free the same instance's next hold", async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  const first = await far.acquire('k');
  await overtaken(proxy, () => first.release());
  const second = await far.acquire('k', { wait: '20s' });
  proxy.heal();
  expect(await near.tryAcquire('k', { wait: 300 })).toBeNull();
  await second.extend('10s');
});

scenario('a renewal that arrives after the release does not bring the lock back', async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  const lock = await far.acquire('k', LONG);
  await overtaken(proxy, () => lock.extend('5m').catch(() => {}));
  await lock.release();
  proxy.heal();
  await sleep(100);
  expect(await near.tryAcquire('k', { wait: 3000 })).not.toBeNull();
});

scenario('a short renewal that arrives after a longer one does not cut the lease short untold', async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  const lock = await far.acquire('k', { renew: false });
  await overtaken(proxy, () => lock.extend(2000).catch(() => {}));
  await waitFor(() => lock.extend('5m').then(() => true));
  proxy.heal();
  expect(await near.tryAcquire('k', { wait: 3000 })).toBeNull();
});

scenario('a renewal that is sent while extend is on its way is trusted only for what it asked', async (rig) => {
  const { proxy, far, near } = await behindProxy(rig);
  const lock = await far.acquire('k', { ttl: 3000 });
  const traffic = proxy.record();
  // The renewal is due after 1000 ms, and a silence of 750 ms would end the connection.
  await sleep(700);
  proxy.holdReplies();
  const extended = lock.extend(4500).catch(() => {});
  await waitFor(() => traffic.requests.split('\nlock:k\r').length > 2);
  proxy.heal();
  await extended;
  await far.inspect('k');
  proxy.blackHole();
  expect(await near.withLock('k', () => lock.signal.aborted)).toBe(true);
});

scenario('a wait that is aborted after the acquire was sent releases the late grant', async (rig) => {
  const { server, proxy, far } = await behindProxy(rig);
  const controller = new AbortController();
  proxy.holdReplies();
  const attempt = far.acquire('k', { ...LONG, signal: controller.signal });
  await stored(server);
  controller.abort();
  await expect(attempt).rejects.toBe(controller.signal.reason);
  proxy.heal();
  await emptied(server);
});

scenario('a grant whose reply arrives after its lease is not handed to the caller', async (rig) => {
  const { server, proxy, far, near } = await behindProxy(rig);
  proxy.holdReplies();
  const attempt = far.acquire('k', { ttl: 400, wait: 2000 }).catch((error) => error.code);
  await stored(server);
  await near.acquire('k');
  proxy.heal();
  expect(await attempt).toMatch(/LOCK_BUSY|LOCK_UNAVAILABLE/);
});

scenario('a release that races the watchdog reports no loss', async (rig) => {
  const { server, proxy, far } = await behindProxy(rig);
  const lock = await far.acquire('k', { ttl: 3000 });
  const traffic = proxy.record();
  proxy.delay(100);
  await waitFor(() => traffic.requests.includes('lock:k'));
  await lock.release();
  await emptied(server);
  expect(lock.signal.aborted).toBe(false);
});
