import { expect, test } from '@jest/globals';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Controller, Get } from '@nestjs/common';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { setTimeout as sleep } from 'node:timers/promises';
import { Locked, LockHealthIndicator, LockService } from 'nestjs-redis-lock';
import { startProxy } from '../support/proxy.js';
import { waitFor } from '../support/wait-for.js';
import { afterTest, boot, server } from './fixtures/harness.js';
import { listen } from './fixtures/http.js';

const bullModules = () => [
  BullModule.forRoot({ connection: { host: server.host, port: server.port } }),
  BullModule.registerQueue({ name: 'invoices' }),
];

test('concurrent BullMQ jobs take turns, each with a hold of its own and its abort signal', async () => {
  const runs: { token: number; alone: boolean; hasSignal: boolean }[] = [];
  let inside = 0;

  @Processor('invoices', { concurrency: 4 })
  class Invoices extends WorkerHost {
    constructor(readonly locks: LockService) {
      super();
    }

    @Locked({ key: ([job]) => `account:${job.data.account}` })
    async process(_job, _token?: string, signal?: AbortSignal) {
      inside++;
      await sleep(10);
      runs.push({ token: this.locks.current('account:7')!.token, alone: inside-- === 1, hasSignal: !!signal });
    }
  }
  const app = await boot({ imports: bullModules(), providers: [Invoices] });

  await app
    .get(getQueueToken('invoices'))
    .addBulk(Array.from({ length: 4 }, () => ({ name: 'bill', data: { account: 7 } })));
  await waitFor(() => runs.length === 4);

  expect(runs).toEqual(Array.from({ length: 4 }, () => ({ token: expect.any(Number), alone: true, hasSignal: true })));
  expect(new Set(runs.map(({ token }) => token)).size).toBe(4);
});

test('Terminus reports locks up, down without an address during an outage, then up again', async () => {
  @Controller()
  class Health {
    constructor(
      readonly health: HealthCheckService,
      readonly locks: LockHealthIndicator,
    ) {}

    @Get()
    @HealthCheck()
    check() {
      return this.health.check([() => this.locks.isHealthy('redis-lock')]);
    }

    @Get('order')
    @Locked({ key: 'order', wait: 0 })
    async order() {}
  }
  const proxy = await startProxy(server);
  afterTest(() => proxy.stop());
  const { get } = await listen({ imports: [TerminusModule], controllers: [Health] }, { redis: proxy.url });

  expect(await get('/')).toMatchObject({ status: 200, body: { info: { 'redis-lock': { status: 'up' } } } });

  proxy.refuse();
  const [health, order] = await Promise.all([get('/'), get('/order')]);
  expect([health.status, health.body.error]).toEqual([
    503,
    { 'redis-lock': { status: 'down', code: 'LOCK_UNAVAILABLE' } },
  ]);
  expect([order.status, order.body.code]).toEqual([503, 'LOCK_UNAVAILABLE']);
  expect(health.text + order.text).not.toContain(proxy.host);

  proxy.heal();
  await waitFor(async () => (await get('/')).status === 200);
});
