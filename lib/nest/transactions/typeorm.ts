import { newTransactionEnd } from './transaction-end.js';

interface QueryRunner {
  readonly isTransactionActive: boolean;
  readonly isReleased: boolean;
  commitTransaction(): Promise<void>;
  release(): Promise<void>;
}

/** The part of TypeORM that is used here. */
export interface DataSource {
  readonly manager?: { readonly queryRunner?: QueryRunner };
}

const ends = new WeakMap<QueryRunner, Promise<void>>();

/**
 * The end of the transaction that typeorm-transactional has open for the running code. That package makes
 * `dataSource.manager` the transaction's manager; without it, or outside a transaction, the manager has no runner.
 */
export function typeormTransactionEnd(dataSource: DataSource): Promise<void> | undefined {
  const runner = dataSource.manager?.queryRunner;
  // Work that a transaction started and did not await can still see its runner afterwards.
  if (!runner?.isTransactionActive || runner.isReleased) return undefined;
  if (!ends.has(runner)) ends.set(runner, nextRelease(runner));
  return ends.get(runner);
}

/** TypeORM releases the runner however the transaction ends. It has no event for a rollback that fails. */
function nextRelease(runner: QueryRunner): Promise<void> {
  const { release, commitTransaction } = runner;
  const { promise, settle } = newTransactionEnd();
  let committed = false;
  runner.commitTransaction = async () => {
    await commitTransaction.call(runner);
    // A savepoint is committed in the same way, and leaves the transaction open.
    committed = !runner.isTransactionActive;
  };
  runner.release = () => {
    // Some drivers use one runner for every transaction.
    Object.assign(runner, { release, commitTransaction });
    ends.delete(runner);
    settle(committed);
    return runner.release();
  };
  return promise;
}
