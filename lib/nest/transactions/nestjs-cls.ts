import { newTransactionEnd, type TransactionEnd } from './transaction-end.js';

/** The part of `@nestjs-cls/transactional` that is used here. */
export interface TransactionHost {
  readonly tx: object;
  isTransactionActive(): boolean;
  /** Takes an optional propagation, optional settings and the work. `@Transactional()` calls it. */
  withTransaction(...args: unknown[]): Promise<unknown>;
}

/**
 * Gives a function that finds the end of the running code's transaction. The package has no hook for that, so the
 * host's `withTransaction` is wrapped, which serves every database adapter.
 */
export function watchTransactionHost(host: TransactionHost): () => Promise<void> | undefined {
  const ends = new WeakMap<object, Promise<void>>();
  const currentEnd = (): Promise<void> | undefined => (host.isTransactionActive() ? ends.get(host.tx) : undefined);
  const withTransaction = host.withTransaction.bind(host);

  host.withTransaction = (...args) => {
    const work = args.findLast((arg) => typeof arg === 'function') as () => unknown;
    // A savepoint's changes are committed with the transaction around it.
    const outerEnd = args[0] === 'NESTED' ? currentEnd() : undefined;
    let settle: TransactionEnd['settle'] | undefined;
    const watched = (): unknown => {
      const tx = host.isTransactionActive() ? host.tx : undefined;
      if (!tx || ends.has(tx)) return work();
      const end = newTransactionEnd();
      settle = (committed) => {
        // Work that a transaction started and did not await can still see it afterwards.
        ends.delete(tx);
        end.settle(committed);
      };
      ends.set(tx, outerEnd ?? end.promise);
      return work();
    };
    // The package's errors and warnings name the method.
    Object.defineProperty(watched, 'name', { value: work.name });
    return Promise.resolve(withTransaction(...args.map((arg) => (arg === work ? watched : arg)))).then(
      (result) => (settle?.(true), result),
      (error: unknown) => (settle?.(false), Promise.reject(error)),
    );
  };
  return currentEnd;
}
