import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { BullModule, getQueueToken } from '@nestjs/bullmq';
import { LockService } from 'nestjs-redis-lock';
import { boot, gate, isLocked, logs, server } from '../nest/fixtures/harness.js';
import { listen, PLATFORMS } from '../nest/fixtures/http.js';
import { waitFor } from '../support/wait-for.js';
import { loadRecipe } from './fixtures/recipe.js';

describe('idempotent submits', () => {
  async function start(create) {
    const { SubmitController } = await loadRecipe('Idempotent submits', { orders: { create } });
    const urls = [(await listen({ controllers: [SubmitController] })).url, (await listen({ controllers: [SubmitController] })).url];
    let sent = 0;
    return async (customer, id?) => {
      const headers = { connection: 'close', ...(id && { 'idempotency-key': id }) };
      return (await fetch(`${urls[sent++ % 2]}/customers/${customer}/orders`, { method: 'POST', headers })).status;
    };
  }

  test('create one order for each customer and key, over two instances', async () => {
    const created: string[] = [];
    const submit = await start((customer) => sleep(20, created.push(customer)));

    expect((await Promise.all([submit('a', '1'), submit('a', '1'), submit('a', '1')])).toSorted()).toEqual([201, 409, 409]);
    expect([await submit('a', '1'), await submit('a', '2'), await submit('b', '1')]).toEqual([409, 201, 201]);
    expect([await submit('a'), await submit('a', 'x'.repeat(101))]).toEqual([400, 400]);
    expect(created).toEqual(['a', 'a', 'b']);
  });

  test('let a duplicate run when the first has failed', async () => {
    let calls = 0;
    const submit = await start(async () => {
      if ((await sleep(20, ++calls)) === 1) throw new Error('The database is down');
    });

    expect((await Promise.all([submit('c', '1'), submit('c', '1')])).toSorted()).toEqual([201, 500]);
  });
});

test.each(PLATFORMS)('a waiter whose client leaves gives up, and logs nothing, on %s', async (platform) => {
  const rendered: string[] = [];
  const render = async (id) => `report ${rendered.push(id)}`;
  const { ReportsController } = await loadRecipe('Giving up when the client leaves', { reports: { render } });
  const { url, get, locks } = await listen({ controllers: [ReportsController] }, {}, platform);
  const lock = await (await boot()).get(LockService).acquire('report:7');
  const waiting = async () => (await locks.inspect('report:7')).waiting;

  const client = request(`${url}/reports/7`, { agent: false }).on('error', () => {}).end();
  await waitFor(async () => (await waiting()) === 1);
  client.destroy();
  await waitFor(async () => (await waiting()) === 0);
  await lock.release();

  expect((await get('/reports/7')).body).toBe('report 1');
  expect([rendered, logs]).toEqual([['7'], []]);
});

describe('a hand-over to a queue job', () => {
  async function start(write) {
    const { ExportService, ExportProcessor } = await loadRecipe('A hand-over to a queue job', { archive: { write } });
    const connection = { host: server.host, port: server.port };
    const bootWith = (provider) => {
      const queue = BullModule.registerQueue({ name: 'exports', defaultJobOptions: { attempts: 2 } });
      return boot({ imports: [BullModule.forRoot({ connection }), queue], providers: [provider] });
    };
    const app = await bootWith(ExportService);
    const queue = app.get(getQueueToken('exports'));
    const resultOf = ({ id }) => waitFor(async () => (await queue.getJob(id)).returnvalue);
    return { service: app.get(ExportService), queue, resultOf, startWorker: () => bootWith(ExportProcessor) };
  }

  test('keeps the account locked in the queue and in another instance, until the job ends', async () => {
    const [entered, finish] = [gate(), gate()];
    const { service, resultOf, startWorker } = await start(async (account) => {
      entered.open();
      await finish.opened;
      return `${account}.zip`;
    });

    const job = await service.start('7');
    await expect(service.start('7')).rejects.toMatchObject({ code: 'LOCK_BUSY' });
    await startWorker();
    await entered.opened;
    await expect(service.start('7')).rejects.toMatchObject({ code: 'LOCK_BUSY' });
    finish.open();

    expect([await resultOf(job), await isLocked('export:7')]).toEqual(['7.zip', false]);
  });

  test('takes the lock afresh on a second attempt', async () => {
    let attempts = 0;
    const { service, resultOf, startWorker } = await start(async () => {
      if (++attempts === 1) throw new Error('The disk is full');
      return { attempts, locked: await isLocked('export:8') };
    });
    await startWorker();

    expect(await resultOf(await service.start('8'))).toEqual({ attempts: 2, locked: true });
  });

  test('frees the lock when the job cannot be added', async () => {
    const { service, queue } = await start(undefined);
    await queue.waitUntilReady();
    await queue.close();

    await expect(service.start('9')).rejects.toThrow(/closed/);
    expect(await isLocked('export:9')).toBe(false);
  });
});
