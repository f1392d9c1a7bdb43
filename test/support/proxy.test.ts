import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { type FaultProxy, startProxy } from './proxy.js';
import { startServer, type TestServer } from './server.js';
import { waitFor } from './wait-for.js';

describe('the fault proxy', () => {
  let server: TestServer;
  let proxy: FaultProxy;
  let client: Redis;
  let traffic: ReturnType<FaultProxy['record']>;

  beforeAll(async () => void (server = await startServer()));
  afterAll(() => server.stop());
  beforeEach(async () => {
    await server.admin.flushall();
    proxy = await startProxy(server);
    client = new Redis(proxy.url, { retryStrategy: () => null, disconnectTimeout: 0 }).on('error', () => {});
    await client.ping();
    traffic = proxy.record();
  });
  afterEach(async () => {
    client.disconnect();
    await proxy.stop();
  });

  /** Sends a write, and returns once it has reached the proxy. */
  async function send() {
    const outcome = client.incr('count').catch(() => 'failed');
    await waitFor(() => traffic.requests.includes('incr'));
    return { outcome };
  }
  const count = () => server.admin.get('count');

  test('loses no byte in a pause', async () => {
    proxy.pause();
    const { outcome } = await send();
    expect(await count()).toBeNull();
    proxy.heal();
    expect(await outcome).toBe(1);
  });

  test('runs a command whose reply it drops', async () => {
    proxy.dropReplies();
    const { outcome } = await send();
    await waitFor(() => traffic.replies.includes(':1'));
    proxy.cut();
    expect(await outcome).toBe('failed');
    expect(await count()).toBe('1');
  });

  test('leaves a black-holed connection open and dead', async () => {
    proxy.blackHole();
    proxy.heal();
    await send();
    expect(await count()).toBeNull();
    expect(client.status).toBe('ready');
  });

  test('delivers a stranded request after its client has gone', async () => {
    proxy.holdRequests();
    const { outcome } = await send();
    proxy.strandRequests();
    expect(await outcome).toBe('failed');
    expect(await count()).toBeNull();
    proxy.heal();
    await waitFor(async () => (await count()) === '1' && proxy.connections === 0);
  });

  test('refuses connections until it is healed', async () => {
    proxy.refuse();
    await waitFor(() => client.status === 'end');
    await expect(client.connect()).rejects.toThrow();
    proxy.heal();
    await client.connect();
    expect(await client.ping()).toBe('PONG');
  });

  test('delays both directions', async () => {
    proxy.delay(50);
    const start = performance.now();
    await client.ping();
    expect(performance.now() - start).toBeGreaterThanOrEqual(100);
  });
});
