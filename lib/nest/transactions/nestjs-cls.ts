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
    let settle: (() => void) | undefined;
    const watched = (): unknown => {
      const tx = host.isTransactionActive() ? host.tx : undefined;
      if (!tx || ends.has(tx)) return work();
      const end = new Promise<void>((resolve) => {
        settle = () => {
          // Work that a transaction started and did not await can still see it afterwards.
          ends.delete(tx);
          resolve();
        };
      });
      ends.set(tx, outerEnd ?? end);
      return work();
    };
    // The package's errors and warnings name the method.
    Object.defineProperty(watched, 'name', { value: work.name });
    const result = withTransaction(...args.map((arg) => (arg === work ? watched : arg)));
    return Promise.resolve(result).finally(() => settle?.());
  };
  return currentEnd;
}
