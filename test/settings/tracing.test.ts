import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, jest } from '@jest/globals';
import { Redis } from 'ioredis';
import { scenario } from '../faults/rig.js';
import { waitFor } from '../support/wait-for.js';

// Tracers wrap this method, and find the parent span in the async context.
scenario('heartbeats and read-backs belong to no request, so a tracer that needs a parent span skips them', async (rig) => {
  const { locks } = await rig.app({ redis: (await rig.server()).url });
  const request = new AsyncLocalStorage();
  await request.run('request', () => locks.acquire('k', { ttl: '1m' }));

  const { sendCommand } = Redis.prototype;
  const sent = [];
  jest.spyOn(Redis.prototype, 'sendCommand').mockImplementation(function (...args) {
    sent.push({ socket: this, parent: request.getStore() });
    return sendCommand.apply(this, args);
  });
  await waitFor(() => new Set(sent.map(({ socket }) => socket)).size >= 3);
  expect(sent.filter(({ parent }) => parent)).toEqual([]);
});
