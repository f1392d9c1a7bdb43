import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { promiseHooks } from 'node:v8';

/** What a scope knows of a lock: whether it can still be re-entered. */
export interface Scoped {
  readonly ended: boolean;
}

/** A link in the chain of the locks that the running code is inside, innermost first. */
interface Scope {
  parent: Scope | undefined;
  readonly request: object | undefined;
  readonly lock: Scoped | undefined;
  /** Marks the code that called `acquire` and has not had its answer. */
  pending: boolean;
}

const storage = new AsyncLocalStorage<Scope>();

/** Runs `fn` as a new request, which shares no hold with the code that called it. */
export function runInRequest<T>(request: object, fn: () => T): T {
  return storage.run({ parent: undefined, request, lock: undefined, pending: false }, fn);
}

export function currentRequest(): object | undefined {
  return storage.getStore()?.request;
}

export function runInside<L extends Scoped, T>(lock: L, fn: (lock: L) => T): T {
  return storage.run(extend(lock), fn, lock);
}

/** The first result of `pick` over the locks that the running code is inside, innermost first. */
export function findInScope<T>(pick: (lock: Scoped) => T | undefined): T | undefined {
  for (let scope = storage.getStore(); scope; scope = scope.parent) {
    const found = scope.lock && !scope.lock.ended ? pick(scope.lock) : undefined;
    if (found) return found;
  }
  return undefined;
}

/**
 * Puts the code that follows `await` on the result inside the lock, if the caller is in a scope.
 *
 * `enterWith` alone cannot: it also reaches every branch that the caller starts later in the same tick, and those
 * must wait their turn. So it only marks the candidates. The lock is then delivered in a macrotask of its own,
 * where each promise job is a consequence of the grant, and only the marked jobs among those enter it.
 */
export function enterOnGrant<L extends Scoped>(grant: Promise<L>): Promise<L> {
  if (!storage.getStore()) return grant;
  const mark = extend(undefined);
  const delivered = deliver(grant, mark);
  storage.enterWith(mark);
  return delivered;
}

let delivery: { readonly lock: Scoped; readonly mark: Scope } | undefined;
let awaited = 0;
let stopHook: Function | undefined;

async function deliver<L extends Scoped>(grant: Promise<L>, mark: Scope): Promise<L> {
  // From Node 24, a job reaches the hook only if the hook was on when its `await` began.
  if (awaited++ === 0) stopHook = promiseHooks.onBefore(admitJob);
  try {
    const lock = await grant;
    await setImmediate();
    delivery = { lock, mark };
    return lock;
  } finally {
    // A tick that a promise job queues runs once no job is left.
    process.nextTick(() => {
      delivery = undefined;
      mark.pending = false;
      if (--awaited === 0) stopHook?.();
    });
  }
}

function admitJob(): void {
  if (!delivery) return;
  for (let scope = storage.getStore(); scope && scope.lock !== delivery.lock; scope = scope.parent) {
    if (scope === delivery.mark) return storage.enterWith(extend(delivery.lock));
  }
}

/** Drops spent links on the way, so that a long loop of locks does not grow the chain. */
function extend(lock: Scoped | undefined): Scope {
  const current = storage.getStore();
  const parent = firstLive(current);
  if (parent) parent.parent = firstLive(parent.parent);
  return { parent, request: current?.request, lock, pending: !lock };
}

function firstLive(from: Scope | undefined): Scope | undefined {
  let scope = from;
  while (scope && (scope.lock ? scope.lock.ended : !scope.pending)) scope = scope.parent;
  return scope;
}
