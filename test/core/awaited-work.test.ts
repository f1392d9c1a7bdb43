import 'reflect-metadata';
import { EventEmitter, once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { callbackify, promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import knex from 'knex';
import { Locked } from 'nestjs-redis-lock';
import { bindLocks } from 'nestjs-redis-lock/testing';
import CircuitBreaker from 'opossum';
import pMap from 'p-map';
import pRetry from 'p-retry';
import { defer, firstValueFrom, from, lastValueFrom, mergeMap, retry } from 'rxjs';
import { DataSource } from 'typeorm';
import { addTransactionalDataSource, initializeTransactionalContext, runInTransaction } from 'typeorm-transactional';
import { startPostgres } from '../support/postgres.js';

/** With no wait, a call that does not re-enter fails at once. */
class Account {
  @Locked({ key: 'k', wait: 0 })
  async locked(work) {
    return work();
  }

  @Locked({ key: 'k', onBusy: 'skip' })
  async skipping(work) {
    return work();
  }

  @Locked({ key: 'k', wait: 0 })
  undeclared(work) {
    return Promise.resolve(work());
  }
}

let postgres, builder, dataSource;

beforeAll(async () => {
  postgres = await startPostgres();
  builder = knex({ client: 'pg', connection: postgres.url });
  initializeTransactionalContext();
  dataSource = addTransactionalDataSource(await new DataSource({ type: 'postgres', url: postgres.url }).initialize());
});
afterAll(async () => {
  await Promise.all([builder.destroy(), dataSource.destroy()]);
  await postgres.stop();
});

/** Fails the first time, before it has made the call. */
function flaky(call) {
  let tries = 0;
  return () => (tries++ === 0 ? Promise.reject(new Error('flaky')) : call());
}

const WRAPPERS = {
  'a hand-made promise': (call) => new Promise((resolve, reject) => call().then(resolve, reject)),
  'a promise that is resolved with it': (call) => new Promise((resolve) => resolve(call())),
  'a timer in a promise': (call) => new Promise((resolve) => setTimeout(() => resolve(call()))),
  'callbackify and promisify': (call) => promisify(callbackify(call))(),
  'a reply through an emitter': async (call) => {
    const emitter = new EventEmitter();
    void call().then((value) => emitter.emit('reply', value));
    return (await once(emitter, 'reply'))[0];
  },
  'an async generator': async (call) => {
    async function* results() {
      yield call();
    }
    return (await results().next()).value;
  },
  'a race with a timeout': (call) => Promise.race([call(), new Promise(() => {})]),
  'RxJS from': (call) => firstValueFrom(from(call())),
  'RxJS mergeMap': (call) => lastValueFrom(from(setImmediate()).pipe(mergeMap(call))),
  'RxJS retry': (call) => lastValueFrom(defer(flaky(call)).pipe(retry({ count: 1, delay: 1 }))),
  'p-map': async (call) => (await pMap([1, 2, 3], call, { concurrency: 1 }))[2],
  'p-retry': (call) => pRetry(flaky(call), { minTimeout: 1 }),
  opossum: async (call) => {
    const breaker = new CircuitBreaker(call);
    return breaker.fire().finally(() => breaker.shutdown());
  },
  'a knex transaction': (call) => builder.transaction(() => call()),
  'a knex transaction, after a query': (call) => builder.transaction((trx) => trx.raw('SELECT 1').then(call)),
  'typeorm-transactional': (call) => runInTransaction(call),
  'typeorm-transactional, after a query': (call) => runInTransaction(() => dataSource.query('SELECT 1').then(call)),
};

describe.each(['locked', 'skipping', 'undeclared'])('a nested call to the %s method re-enters through', (method) => {
  test.each(Object.entries(WRAPPERS))('%s', async (_, wrap) => {
    const account = bindLocks(new Account());

    expect(await account.locked(() => wrap(() => account[method](() => 'entered')))).toBe('entered');
  });
});
