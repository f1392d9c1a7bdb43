export interface TransactionEnd {
  /** Resolves after a commit. It rejects after a rollback, so that a `cooldown` lets the caller try again. */
  readonly promise: Promise<void>;
  settle(committed: boolean): void;
}

export function newTransactionEnd(): TransactionEnd {
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  // Most transactions take no lock, and then nobody else listens.
  promise.catch(() => undefined);
  return { promise, settle: (committed) => (committed ? resolve() : reject(new Error('The transaction was rolled back'))) };
}
