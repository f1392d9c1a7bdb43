import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { describeNative } from '../support/describe-native.js';
import { type FaultProxy, startProxy } from '../support/proxy.js';
import { startServer, type TestServer } from '../support/server.js';
import { waitFor } from '../support/wait-for.js';
import { outcomeOf, rush, SampleApp } from './sample-app.js';

describeNative('two copies of the sample app on one Redis', () => {
  let redis: TestServer;
  let proxy: FaultProxy;
  /** Behind the proxy, with a short lease and a short wait. */
  let frail: SampleApp;
  let healthy: SampleApp;

  beforeAll(async () => {
    redis = await startServer();
    proxy = await startProxy(redis);
    frail = new SampleApp({ INSTANCES: '1', REDIS_URL: proxy.url, LOCK_TTL: '1s', LOCK_WAIT: '1s' });
    healthy = new SampleApp({ INSTANCES: '1', REDIS_URL: redis.url });
    await Promise.all([frail.ready(), healthy.ready()]);
  }, 60_000);

  afterAll(async () => {
    await Promise.all([frail.stop(), healthy.stop()]);
    await proxy.stop();
    await redis.stop();
  });

  /** Freezes the frail copy between the read that mentions `marker` and its write, runs `meanwhile`, and wakes it. */
  async function frozenAfterRead(marker, send, meanwhile) {
    const pid = Number((await frail.send('GET', '/ticks')).headers['x-instance']);
    const traffic = proxy.record();
    proxy.holdReplies();
    const reply = send();
    // Replies pass only while the read is still unsent, so its own reply cannot arrive before the freeze.
    await waitFor(() => {
      if (traffic.requests.includes(marker)) return true;
      proxy.heal();
      proxy.holdReplies();
    });
    process.kill(pid, 'SIGSTOP');
    try {
      proxy.heal();
      await meanwhile();
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    return outcomeOf(await reply);
  }

  it('share one sale', async () => {
    await healthy.startSale('shared', 50);
    const replies = await rush(200, 10, (index) => (index % 2 ? frail : healthy).order('shared', index));
    expect(replies.filter(({ status }) => status === 201)).toHaveLength(50);
    expect(await frail.sale('shared')).toEqual({ stock: 0, sold: 50 });
  });

  it.each(['orders', 'orders/manual'])('refuse a frozen holder the last item on %s', async (route) => {
    await healthy.startSale('last', 1);
    const outcome = await frozenAfterRead(
      'sleeper',
      () => frail.order('last', 'sleeper', route),
      async () => expect(outcomeOf(await healthy.order('last', 'successor'))).toBe('201'),
    );
    expect(outcome).toBe('409 STALE_LOCK');
    expect(await healthy.sale('last')).toEqual({ stock: 0, sold: 1 });
  });

  it('refuse a frozen holder as soon as the next one has read', async () => {
    await healthy.startSale('read', 2);
    await healthy.order('read', 'first');
    const outcome = await frozenAfterRead(
      'sleeper',
      () => frail.order('read', 'sleeper'),
      async () => expect(outcomeOf(await healthy.order('read', 'first'))).toBe('409 ALREADY_BOUGHT'),
    );
    expect(outcome).toBe('409 STALE_LOCK');
    expect(await healthy.sale('read')).toEqual({ stock: 1, sold: 1 });
  });

  it('keep an unlocked order out of a sale that restarted after its read', async () => {
    await healthy.startSale('restart', 1);
    const outcome = await frozenAfterRead(
      'sleeper',
      () => frail.order('restart', 'sleeper', 'orders/unlocked'),
      () => healthy.startSale('restart', 7),
    );
    expect(outcome).toBe('409 SALE_RESTARTED');
    expect(await healthy.sale('restart')).toEqual({ stock: 7, sold: 0 });
  });

  it('refuse both halves of a frozen transfer', async () => {
    for (const name of ['a', 'b', 'c']) await healthy.send('PUT', `/accounts/${name}`, { balance: 10 });
    const outcome = await frozenAfterRead(
      '\r\naccount:b\r\n',
      () => frail.send('POST', '/transfers', { from: 'a', to: 'b', amount: 10 }),
      () => healthy.send('POST', '/transfers', { from: 'b', to: 'c', amount: 10 }),
    );
    const accounts = await Promise.all(['a', 'b', 'c'].map((name) => healthy.send('GET', `/accounts/${name}`)));
    expect(outcome).toBe('409 STALE_LOCK');
    expect(accounts.map(({ body }) => body.balance)).toEqual([10, 0, 20]);
  });

  it('answer 409 with Retry-After while someone else holds the lock', async () => {
    await healthy.startSale('held', 1);
    await redis.admin.set('lock:stock:held', 'someone else');
    for (const reply of await Promise.all([frail.order('held', 'a'), frail.order('held', 'a', 'orders/manual')])) {
      expect(outcomeOf(reply)).toBe('409 LOCK_BUSY');
      expect(reply.headers['retry-after']).toMatch(/^\d+$/);
    }
  });

  it('answer 503 while Redis is out of reach, and recover', async () => {
    await healthy.startSale('outage', 1);
    proxy.refuse();
    const replies = await Promise.all([frail.order('outage', 'a'), frail.send('GET', '/seckill/outage')]);
    proxy.heal();
    expect(replies.map(outcomeOf)).toEqual(['503 LOCK_UNAVAILABLE', '503 DATA_UNAVAILABLE']);
    const outcomes = new Set();
    await waitFor(async () => outcomes.add(outcomeOf(await frail.order('outage', 'a'))).has('201')).catch((cause) => {
      throw new Error(`The orders got only ${[...outcomes].join(', ')}. The app said:\n${frail.output}`, { cause });
    });
  });
});
