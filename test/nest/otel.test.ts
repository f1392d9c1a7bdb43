import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { context, metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { LockService } from 'nestjs-redis-lock';
import { instrumentLocks } from 'nestjs-redis-lock/otel';
import { startProxy } from '../support/proxy.js';
import { waitFor } from '../support/wait-for.js';
import { afterTest, boot, server } from './fixtures/harness.js';

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

class OnDemandReader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

function startSdk() {
  const exporter = new InMemorySpanExporter();
  const reader = new OnDemandReader();
  const tracerProvider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  return {
    providers: { tracerProvider, meterProvider: new MeterProvider({ readers: [reader] }) },
    inSpan: (name, work) =>
      tracerProvider.getTracer('test').startActiveSpan(name, (span) => work().finally(() => span.end())),
    /** The finished spans under the span called `parent`. */
    childrenOf(parent) {
      const spans = exporter.getFinishedSpans();
      const { spanId } = spans.find(({ name }) => name === parent)!.spanContext();
      return spans.filter(({ parentSpanContext }) => parentSpanContext?.spanId === spanId);
    },
    async points(name) {
      const all = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
      return all.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
    },
  };
}

async function start(options?) {
  const sdk = startSdk();
  const locks = (await boot({}, options)).get(LockService);
  return { ...sdk, locks, subscription: instrumentLocks(locks, sdk.providers) };
}

const outline = (spans) => spans.map(({ name, attributes }) => `${name} ${attributes['lock.outcome']}`);
const millisOf = ({ duration: [seconds, nanos] }) => seconds * 1e3 + nanos / 1e6;

test("each caller's wait and hold are spans under its own span, also when it queued behind another", async () => {
  const { locks, inSpan, childrenOf } = await start();
  const work = () => locks.withLock('k', ({ token }) => sleep(50, token));

  const [, token] = await Promise.all([inSpan('first', work), inSpan('second', work)]);

  expect(outline(childrenOf('first'))).toEqual(['lock.wait acquired', 'lock.hold released']);
  expect(outline(childrenOf('second'))).toEqual(['lock.wait acquired', 'lock.hold released']);
  for (const span of childrenOf('second')) {
    expect(span.attributes).toMatchObject({ 'lock.key': 'k', 'lock.token': token });
    expect(millisOf(span)).toBeGreaterThan(40);
  }
});

test('a busy lock is no error, and a lost one is, each under the span of its caller', async () => {
  const { locks, inSpan, childrenOf } = await start();
  const lock = await locks.acquire('k');
  await inSpan('busy', () => locks.tryAcquire('k', { wait: 20 }));
  await lock.release();

  const lose = ({ signal }) => Promise.all([once(signal, 'abort'), server.admin.del('lock:k')]);
  await expect(inSpan('loser', () => locks.withLock('k', { ttl: 600 }, lose))).rejects.toThrow();

  expect(outline(childrenOf('busy'))).toEqual(['lock.wait busy']);
  expect(childrenOf('busy')[0].status.code).toBe(SpanStatusCode.UNSET);
  expect(outline(childrenOf('loser'))).toEqual(['lock.wait acquired', 'lock.hold lost']);
  expect(childrenOf('loser')[1]).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    events: [{ name: 'exception' }],
  });
});

test('metrics are in seconds, and labelled by outcome and never by key', async () => {
  const { locks, points } = await start();
  await Promise.all(['a', 'b', 'c'].map((key) => locks.withLock(key, () => sleep(30))));
  await using _ = await locks.acquire('d');
  await locks.tryAcquire('d');

  const counts = async (name) =>
    (await points(name)).map(({ attributes, value }) => [attributes, value.count ?? value]);
  expect(await counts('lock.wait.duration')).toEqual([
    [{ 'lock.outcome': 'acquired' }, 4],
    [{ 'lock.outcome': 'busy' }, 1],
  ]);
  expect(await counts('lock.hold.duration')).toEqual([[{ 'lock.outcome': 'released' }, 3]]);
  expect(await counts('lock.held')).toEqual([[{}, 1]]);
  const [{ value }] = await points('lock.hold.duration');
  expect(value.min).toBeGreaterThan(0.02);
  expect(value.min).toBeLessThan(20);
});

test('failed renewals are counted, and a lost lock no longer counts as held', async () => {
  const proxy = await startProxy(server);
  afterTest(() => proxy.stop());
  const { locks, points } = await start({ redis: proxy.url });
  const { signal } = await locks.acquire('cut', { ttl: 900 });

  proxy.refuse();
  await waitFor(() => signal.aborted);

  expect((await points('lock.renewal.failures'))[0].value).toBeGreaterThan(0);
  expect((await points('lock.held'))[0].value).toBe(0);
});

test('the global providers are the default, and unsubscribing stops the reports', async () => {
  const { providers, inSpan, childrenOf, points } = startSdk();
  trace.setGlobalTracerProvider(providers.tracerProvider);
  metrics.setGlobalMeterProvider(providers.meterProvider);
  const locks = (await boot()).get(LockService);
  const work = () => locks.withLock('k', async () => {});

  const subscription = instrumentLocks(locks);
  await inSpan('on', work);
  subscription.unsubscribe();
  await inSpan('off', work);

  expect([childrenOf('on').length, childrenOf('off').length]).toEqual([2, 0]);
  expect((await points('lock.wait.duration'))[0].value.count).toBe(1);
});
