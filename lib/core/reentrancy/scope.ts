import { AsyncLocalStorage } from 'node:async_hooks';
import type { AwaitWatch } from './await-watch.js';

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
  /** Of the call that took `lock`. Until that is awaited, nothing inside it re-enters the locks further out. */
  readonly watch: AwaitWatch | undefined;
  /** The locks that `runOutside` has left, only to tell a caller who then waits for one of them. */
  readonly left: readonly Scoped[] | undefined;
}

const storage = new AsyncLocalStorage<Scope>();

/** Runs `fn` as a new request, which shares no hold with the code that called it. */
export function runInRequest<T>(request: object, fn: () => T): T {
  const scope = { parent: undefined, request, root: request, lock: undefined, watch: undefined, left: undefined };
  return storage.run(scope, fn);
}

export function currentScope(): Scope | undefined {
  return storage.getStore();
}

export function currentRequest(): object | undefined {
  return storage.getStore()?.request;
}

export function runInside<L extends Scoped, T>(lock: L, fn: (lock: L) => T): T {
  return storage.run(extend(storage.getStore(), lock, undefined), fn, lock);
}

/**
 * As `runInside`, for a promise job that only goes on to await the result, and may therefore stay inside. A runtime
 * that has given a job a context takes it away afterwards, so restoring it here would only copy it once more.
 */
export function continueInside<L extends Scoped, T>(lock: L, fn: (lock: L) => T, watch: AwaitWatch | undefined): T | Promise<Awaited<T>> {
  const current = storage.getStore();
  const scope = extend(current, lock, watch);
  if (!current) return storage.run(scope, callAndAdopt<L, T>, fn, lock);
  storage.enterWith(scope);
  return fn(lock);
}

/** A lazy thenable, such as a query builder, starts its work in `then`. That runs where the thenable is adopted. */
function callAndAdopt<L, T>(fn: (lock: L) => T, lock: L): T | Promise<Awaited<T>> {
  const result = fn(lock);
  return result === undefined ? result : Promise.resolve(result);
}

/** Runs `fn` in the same request, but inside no lock. */
export function runOutside<T>(fn: () => T): T {
  const current = storage.getStore();
  if (!current || !firstLive(current)) return fn();
  const left = current.left?.filter((lock) => !lock.ended) ?? [];
  for (let scope = firstLive(current); scope; scope = firstLive(scope.parent)) left.push(scope.lock!);
  const { request, root } = current;
  return storage.run({ parent: undefined, request, root, lock: undefined, watch: undefined, left }, fn);
}

/** Puts the rest of the running job inside a lock, if it belongs to the same request or job as `origin`. */
export function enter(lock: Scoped, origin: Scope): void {
  const scope = storage.getStore();
  if (scope?.root === origin.root && !lock.ended && !isInside(lock)) storage.enterWith(extend(scope, lock, undefined));
}

/** The innermost link from here outwards whose lock has not ended. */
export function firstLive(from: Scope | undefined): Scope | undefined {
  let scope = from;
  while (scope && (!scope.lock || scope.lock.ended)) scope = scope.parent;
  return scope;
}

export function isInside(lock: Scoped | undefined): boolean {
  let scope = firstLive(storage.getStore());
  while (scope && scope.lock !== lock) scope = firstLive(scope.parent);
  return scope !== undefined;
}

/** Drops spent links on the way, so that a long loop of locks does not grow the chain. */
function extend(current: Scope | undefined, lock: Scoped, watch: AwaitWatch | undefined): Scope {
  const parent = firstLive(current);
  if (parent) parent.parent = firstLive(parent.parent);
  return { parent, request: current?.request, root: current?.root ?? lock, lock, watch, left: current?.left };
}
