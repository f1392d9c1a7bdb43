import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { LockService } from 'nestjs-redis-lock';
import { DataSource } from 'typeorm';
import { addTransactionalDataSource, initializeTransactionalContext } from 'typeorm-transactional';
import { clsModule, providing } from '../nest/fixtures/database.js';
import { boot, closing, isLocked, logger, server } from '../nest/fixtures/harness.js';
import { startPostgres, type TestPostgres } from '../support/postgres.js';
import { waitFor } from '../support/wait-for.js';
import { loadRecipe } from './fixtures/recipe.js';

let postgres: TestPostgres;
let plain: DataSource;
let patched: DataSource;

beforeAll(async () => {
  postgres = await startPostgres();
  const connect = () => new DataSource({ type: 'postgres', url: postgres.url }).initialize();
  [plain, patched] = await Promise.all([connect(), connect()]);
  initializeTransactionalContext();
  addTransactionalDataSource(patched);
  await plain.query('CREATE TABLE wallets (id text, balance int); CREATE TABLE refunds (id text, amount int)');
});
afterAll(async () => {
  await Promise.all([plain.destroy(), patched.destroy()]);
  await postgres.stop();
});
beforeEach(() => plain.query("DELETE FROM wallets; INSERT INTO wallets VALUES ('a', 0)"));

const fiftyTimes = (work) => Promise.all(Array.from({ length: 50 }, work));
const balance = async (db) => (await db.query('SELECT balance FROM wallets'))[0].balance;

test.each([
  ['With typeorm-transactional', () => [providing(patched)]],
  ['With @nestjs-cls/transactional', () => [providing(plain), clsModule()]],
])('%s, 50 refunds add up', async (heading, imports) => {
  const { WalletService } = await loadRecipe(heading);
  const app = await boot({ imports: imports(), providers: [WalletService] });

  await fiftyTimes(() => app.get(WalletService).refund('a', 1));

  expect(await balance(plain)).toBe(50);
});

test('with any other transaction, 50 credits add up, and a rollback frees the lock', async () => {
  const process = { env: { REDIS_URL: server.url } };
  const { inTransaction, lockModule } = await loadRecipe('With any other transaction', { process });
  const module = await Test.createTestingModule({ imports: [lockModule] }).setLogger(logger).compile();
  const locks = (await closing(module).init()).get(LockService);
  const credit = (tx) =>
    locks.withLock('wallet:a', async () => tx.query('UPDATE wallets SET balance = $1', [(await balance(tx)) + 1]));

  await fiftyTimes(() => inTransaction(plain, credit));
  const failed = inTransaction(plain, async (tx) => {
    await credit(tx);
    await credit(tx);
    throw { locked: await isLocked('wallet:a') };
  });

  await expect(failed).rejects.toEqual({ locked: true });
  await waitFor(async () => !(await isLocked('wallet:a')), 3000);
  expect(await balance(plain)).toBe(50);
});
