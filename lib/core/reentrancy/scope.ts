import { AsyncLocalStorage } from 'node:async_hooks';

/** What a scope knows of a lock: whether it can still be re-entered. */
export interface Scoped {
  readonly ended: boolean;
}

/** A link in the chain of the locks that the running code is inside, innermost first. */
export interface Scope {
  parent: Scope | undefined;
  readonly request: object | undefined;
  /** The request or the outermost lock: what tells two jobs apart. */
  readonly root: object;
  readonly lock: Scoped | undefined;
}

const storage = new AsyncLocalStorage<Scope>();

/** Runs `fn` as a new request, which shares no hold with the code that called it. */
export function runInRequest<T>(request: object, fn: () => T): T {
  return storage.run({ parent: undefined, request, root: request, lock: undefined }, fn);
}

export function currentScope(): Scope | undefined {
  return storage.getStore();
}

export function currentRequest(): object | undefined {
  return storage.getStore()?.request;
}

export function runInside<L extends Scoped, T>(lock: L, fn: (lock: L) => T): T {
  return storage.run(extend(lock), fn, lock);
}

/** The first result of `pick` over the locks that the running code is inside, innermost first. */
export function findInScope<T>(pick: (lock: Scoped) => T | undefined, from = storage.getStore()): T | undefined {
  for (let scope = from; scope; scope = scope.parent) {
    const found = scope.lock && !scope.lock.ended ? pick(scope.lock) : undefined;
    if (found) return found;
  }
  return undefined;
}

export function isInside(lock: Scoped | undefined): boolean {
  return findInScope((one) => one === lock || undefined) ?? false;
}

/** A function that puts the running code inside a lock if it belongs to the same request or job. None outside any scope. */
export function entrance(): ((lock: Scoped) => void) | undefined {
  const origin = storage.getStore();
  if (!origin) return undefined;
  return (lock) => {
    const scope = storage.getStore();
    if (!scope || scope.root !== origin.root || lock.ended || isInside(lock)) return;
    storage.enterWith(extend(lock));
  };
}

/** Drops spent links on the way, so that a long loop of locks does not grow the chain. */
function extend(lock: Scoped): Scope {
  const current = storage.getStore();
  const parent = firstLive(current);
  if (parent) parent.parent = firstLive(parent.parent);
  return { parent, request: current?.request, root: current?.root ?? lock, lock };
}

function firstLive(from: Scope | undefined): Scope | undefined {
  let scope = from;
  while (scope && (!scope.lock || scope.lock.ended)) scope = scope.parent;
  return scope;
}
