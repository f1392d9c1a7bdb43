import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
import { waitFor } from '../support/wait-for.js';
import { behindProxy } from './behind-proxy.js';
import { Rig } from './rig.js';

// These stop the whole process, so they run one after the other.
const rig = new Rig();
let locks, proxy;

beforeAll(async () => ({ far: locks, proxy } = await behindProxy(rig)));
afterAll(() => rig.end());

function blockEventLoop(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

test('work that blocks the event loop past its lease, then returns at once, is told of the loss', async () => {
  await expect(locks.withLock('k', { ttl: 600 }, async () => blockEventLoop(650))).rejects.toBeInstanceOf(
    LockLostError,
  );
});

test('assertHeld is right straight after a stall, before any timer has run', async () => {
  await using lock = await locks.acquire('k', { ttl: 600 });
  blockEventLoop(650);
  expect(() => lock.assertHeld()).toThrow(LockLostError);
  expect(lock.signal.aborted).toBe(true);
});

test('a stall within the lease is not taken for an outage, even with a request on its way', async () => {
  await using held = await locks.acquire('held');
  const traffic = proxy.record();
  proxy.holdReplies();
  const attempt = locks.withLock('k', { wait: 0 }, async () => 'entered');
  await waitFor(() => /^:\d{16}\r/m.test(traffic.replies));
  proxy.heal();
  blockEventLoop(3200);
  expect(await attempt).toBe('entered');
  await held.extend('10s');
});
