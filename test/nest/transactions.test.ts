import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { Injectable, type Provider } from '@nestjs/common';
import { Locked, LockService } from 'nestjs-redis-lock';
import { DataSource } from 'typeorm';
import * as typeorm from 'typeorm-transactional';
import { startPostgres, type TestPostgres } from '../support/postgres.js';
import { waitFor } from '../support/wait-for.js';
import { boot, gate, isLocked, server } from './fixtures/harness.js';
import { cls, clsModule, providing } from './fixtures/database.js';

let postgres: TestPostgres;
/** Sees only what has been committed. */
let plain: DataSource;
let patched: DataSource;

beforeAll(async () => {
  postgres = await startPostgres();
  const connect = () => new DataSource({ type: 'postgres', url: postgres.url }).initialize();
  [plain, patched] = await Promise.all([connect(), connect()]);
  typeorm.initializeTransactionalContext();
  typeorm.addTransactionalDataSource(patched);
  await plain.query('CREATE TABLE account (balance int)');
});
afterAll(async () => {
  await Promise.all([plain.destroy(), patched.destroy()]);
  await postgres.stop();
});
beforeEach(() => plain.query('DELETE FROM account; INSERT INTO account VALUES (0)'));

const balance = async (db) => (await db.query('SELECT balance FROM account'))[0].balance;
const released = () => waitFor(async () => !(await isLocked('account')), 3000);

const LIBRARIES = {
  'typeorm-transactional': {
    Transactional: (propagation?) => typeorm.Transactional({ propagation }),
    imports: () => [providing(patched)],
    db: () => patched,
  },
  '@nestjs-cls/transactional': {
    Transactional: (propagation = cls.Propagation.Required) => cls.Transactional(propagation),
    imports: () => [providing(plain), clsModule()],
    db: () => cls.TransactionHost.getInstance().tx,
  },
};

async function start(library: string, options = {}, providers: Provider[] = []) {
  const { Transactional, imports, db } = LIBRARIES[library];

  @Injectable()
  class Accounts {
    @Locked({ key: 'account' })
    async credit() {
      await db().query('UPDATE account SET balance = $1', [(await balance(db())) + 1]);
    }

    @Transactional()
    async transaction(work) {
      return work();
    }

    @Transactional('NESTED')
    async nested(work) {
      return work();
    }

    @Transactional('REQUIRES_NEW')
    async separate(work) {
      return work();
    }

    @Locked({ key: 'account' })
    @Transactional()
    async lockedTransaction(work) {
      return work();
    }
  }
  const app = await boot({ imports: imports(), providers: [Accounts, ...providers] }, options);
  return { accounts: app.get(Accounts), locks: app.get(LockService), db };
}

describe.each(Object.keys(LIBRARIES))('a lock inside a transaction of %s', (library) => {
  test('is held until the commit, so 50 credits add up', async () => {
    const { accounts } = await start(library);
    const credit = () => accounts.transaction(() => accounts.credit().then(() => sleep(2)));

    await Promise.all(Array.from({ length: 50 }, credit));

    expect(await balance(plain)).toBe(50);
    await released();
  });

  test('runs its work in that transaction, also after waiting for another', async () => {
    const { accounts, locks, db } = await start(library);
    const id = async () => (await db().query('SELECT txid_current() AS id'))[0].id;
    const ids = () => accounts.transaction(async () => [await id(), await locks.withLock('account', id)]);

    const pairs = await Promise.all(Array.from({ length: 5 }, ids));

    expect(pairs.map(([, inside]) => inside)).toEqual(pairs.map(([outside]) => outside));
    expect(new Set(pairs.flat()).size).toBe(5);
  });

  test('is held until the rollback, and can be taken again meanwhile', async () => {
    const { accounts, db } = await start(library);

    const outcome = accounts.transaction(async () => {
      await accounts.credit();
      await accounts.transaction(() => accounts.credit());
      throw { balance: await balance(db()), locked: await isLocked('account') };
    });

    await expect(outcome).rejects.toEqual({ balance: 2, locked: true });
    await released();
    expect(await balance(plain)).toBe(0);
  });

  test('is released when the connection breaks, and with it the rollback', async () => {
    const { accounts, db } = await start(library);

    const outcome = accounts.transaction(async () => {
      await accounts.credit();
      await db().query('SELECT pg_terminate_backend(pg_backend_pid())');
    });

    await expect(outcome).rejects.toThrow(/terminat/);
    await released();
  });

  test('that never ends is renewed, and only maxHold frees it', async () => {
    const { accounts, locks } = await start(library, { ttl: 600 });
    const { open, opened } = gate();
    let signal;
    const transaction = accounts.transaction(async () => {
      await accounts.credit();
      signal = await locks.withLock('limited', { maxHold: 900 }, (lock) => lock.signal);
      await opened;
    });

    await waitFor(() => signal?.aborted);
    await waitFor(async () => !(await isLocked('limited')));

    expect([signal.reason.code, await isLocked('account')]).toEqual(['LOCK_LOST', true]);
    open();
    await transaction;
  });

  test('ends in a busy error if another takes the keys in the opposite order', async () => {
    const { accounts, locks } = await start(library);
    const firsts = [gate(), gate()];
    const take = (index, keys, wait) =>
      accounts.transaction(async () => {
        await locks.withLock(keys[0], firsts[index].open);
        await firsts[1 - index].opened;
        return locks.withLock(keys[1], { wait }, () => 'done');
      });

    const outcomes = await Promise.allSettled([take(0, ['a', 'b'], 100), take(1, ['b', 'a'], 5000)]);

    expect(outcomes).toMatchObject([{ reason: { code: 'LOCK_BUSY' } }, { value: 'done' }]);
  });

  test('of its own is released with that one, and not with the one around it', async () => {
    const { accounts } = await start(library);

    await accounts.transaction(async () => {
      await accounts.separate(() => accounts.credit());
      await released();
      expect(await balance(plain)).toBe(1);
    });
  });

  test('that has already ended is released as usual', async () => {
    const { accounts, locks } = await start(library);
    const { open, opened } = gate();
    let straggler;
    await accounts.transaction(async () => {
      await accounts.transaction(() => void (straggler = opened.then(() => locks.withLock('account', () => {}))));
    });

    open();
    await straggler;

    expect(await isLocked('account')).toBe(false);
  });

  test('is released at once if releaseAfter says so', async () => {
    const { accounts } = await start(library, { releaseAfter: () => undefined });

    expect(await accounts.transaction(() => accounts.credit().then(() => isLocked('account')))).toBe(false);
  });

  test('and around it: a loss after the commit carries the result', async () => {
    const { accounts } = await start(library);

    const outcome = accounts.lockedTransaction(async () => {
      await accounts.credit();
      await server.admin.del('lock:account');
      return 'receipt';
    });

    await expect(outcome).rejects.toMatchObject({ code: 'LOCK_LOST', result: 'receipt' });
    expect(await balance(plain)).toBe(1);
  });
});

test('a lock inside a savepoint is held until the transaction around it ends', async () => {
  const { accounts } = await start('@nestjs-cls/transactional');

  const locked = await accounts.transaction(async () => {
    await accounts.nested(() => accounts.credit());
    await sleep(50);
    return isLocked('account');
  });

  expect(locked).toBe(true);
  await released();
});

test('a lock inside two transactions is held until both have ended, and can be taken again', async () => {
  const { accounts, locks } = await start('@nestjs-cls/transactional', {}, [{ provide: 'second', useValue: patched }]);
  const take = () => locks.withLock('account', { wait: 0 }, () => {});

  const locked = await accounts.transaction(async () => {
    await typeorm.runInTransaction(() => take().then(take));
    await sleep(50);
    return isLocked('account');
  });

  expect(locked).toBe(true);
  await released();
});
