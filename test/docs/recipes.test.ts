import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { ApolloDriver } from '@nestjs/apollo';
import { BullModule, getQueueToken } from '@nestjs/bullmq';
import { Controller, Get, UseFilters } from '@nestjs/common';
import { GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import { Test } from '@nestjs/testing';
import { Locked, LockService } from 'nestjs-redis-lock';
import { boot, closing, isLocked, logger, logs, server } from '../nest/fixtures/harness.js';
import { listen, PLATFORMS } from '../nest/fixtures/http.js';
import { waitFor } from '../support/wait-for.js';
import { loadRecipe, recipeBlock } from './fixtures/recipe.js';

test('the BullMQ processor puts a busy job back without using an attempt, and fails on other errors', async () => {
  const sendInvoice = async (account) => {
    if (account === 'closed') throw new Error('No such account');
    return `billed ${account}`;
  };
  const { InvoiceProcessor } = await loadRecipe('A BullMQ processor that retries when busy', { billing: { sendInvoice } });
  const connection = { host: server.host, port: server.port };
  const imports = [BullModule.forRoot({ connection }), BullModule.registerQueue({ name: 'invoices' })];
  const app = await boot({ imports, providers: [InvoiceProcessor] });
  const queue = app.get(getQueueToken('invoices'));
  const lock = await app.get(LockService).acquire('account:7');

  const busy = await queue.add('bill', { account: '7' }, { attempts: 1 });
  const broken = await queue.add('bill', { account: 'closed' }, { attempts: 1 });
  await waitFor(() => busy.isDelayed());
  await lock.release();

  expect(await waitFor(async () => (await queue.getJob(busy.id)).returnvalue)).toBe('billed 7');
  expect((await queue.getJob(broken.id)).failedReason).toBe('No such account');
});

test('the GraphQL resolver gives each seat once, and the documented error when it is busy', async () => {
  let taken = 0;
  const reserveNext = async () => (taken = await sleep(5, taken + 1));
  const { SeatsResolver } = await loadRecipe('A GraphQL resolver', { seats: { reserveNext } });

  @Resolver()
  class RequiredQuery {
    @Query(() => Boolean)
    ready() {}
  }
  const imports = [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true })];
  const { url, locks } = await listen({ imports, providers: [SeatsResolver, RequiredQuery] });
  const reserve = async (): Promise<any> => {
    const body = JSON.stringify({ query: 'mutation { reserveSeat(show: "gala") }' });
    const headers = { 'content-type': 'application/json', connection: 'close' };
    return (await fetch(`${url}/graphql`, { method: 'POST', headers, body })).json();
  };

  const answers = await Promise.all([reserve(), reserve(), reserve()]);
  await using _ = await locks.acquire('show:gala');
  const { errors } = await reserve();

  expect(answers.map(({ data }) => data.reserveSeat).toSorted()).toEqual([1, 2, 3]);
  expect(errors).toMatchObject([JSON.parse(recipeBlock('A GraphQL resolver', 'json'))]);
  expect(JSON.stringify(errors)).not.toContain('show:gala');
});

test.each(PLATFORMS)('the exception filter answers with 423 and logs the key, on %s', async (platform) => {
  const { BusyFilter } = await loadRecipe('An exception filter');

  @Controller()
  @UseFilters(BusyFilter)
  class Pages {
    @Get()
    @Locked({ key: 'page:1', wait: 0 })
    async edit() {}
  }
  const { get, locks } = await listen({ controllers: [Pages] }, {}, platform);
  await using _ = await locks.acquire('page:1');

  const { status, body } = await get('/');

  expect([status, body]).toEqual([423, { code: 'LOCK_BUSY', message: expect.stringMatching(/^Someone else/) }]);
  expect(logs).toEqual([expect.stringContaining('Busy: page:1')]);
});

describe('the module for local development', () => {
  async function start(env) {
    const { AppModule } = await loadRecipe('Local development with no Redis', { process: { env } });
    const module = await Test.createTestingModule({ imports: [AppModule] }).setLogger(logger).compile();
    return (await closing(module).init()).get(LockService);
  }

  test('excludes in memory when it is asked to', async () => {
    const locks = await start({ LOCKS: 'memory' });
    await using _ = await locks.acquire('k');

    await expect(locks.acquire('k', { wait: 0 })).rejects.toMatchObject({ code: 'LOCK_BUSY' });
  });

  test('uses Redis otherwise', async () => {
    const locks = await start({ REDIS_URL: server.url });

    expect(await locks.withLock('k', () => isLocked('k'))).toBe(true);
  });

  test('fails at boot with neither variable', async () => {
    await expect(start({})).rejects.toMatchObject({ code: 'LOCK_USAGE' });
  });
});

test('the unit test with no module counts in turn', async () => {
  expect(await (await loadRecipe('A unit test with no module')).counts).toEqual([1, 2]);
});

test('the test that moves the time outlasts a lease of an hour', async () => {
  expect(await (await loadRecipe('A test that moves the time')).outlastTheLease()).toBe(true);
});
