import { promiseHooks } from 'node:v8';
import { entrance, type Scoped } from './scope.js';

/*
 * Puts the code after `await acquire()` inside the lock. Calling `enterWith` in `acquire` cannot do that alone: it
 * also reaches each branch that the caller starts later in the same tick, and those must wait their turn.
 *
 * So the grant is followed through V8's promise hooks, which are on only while such a lock is awaited or held.
 * A job that waited for a promise that carries the grant enters the lock. Its last act says where the grant goes:
 * after an `await` to the rest of the same function, and after a return to whoever awaits the result.
 * Anything else that the function wakes on its way stays outside.
 */

interface Grant {
  readonly lock: Scoped;
  /** Only what began to wait after the call counts, so the result does not depend on when the hooks came on. */
  readonly calledAt: number;
  readonly enter: (lock: Scoped) => void;
}

/** A promise job that has not run yet. `held`: the grants that its function had when it began to wait. */
interface Wait {
  readonly on: Promise<unknown>;
  readonly at: number;
  held?: readonly Grant[];
}

const waits = new WeakMap<Promise<unknown>, Wait>();
const carriers = new WeakMap<Promise<unknown>, readonly Grant[]>();
let job: { readonly own: Promise<unknown>; readonly held: Grant[]; lastAct?: Wait | Promise<unknown> } | undefined;
let calls = 0;
let followed = 0;
let stopHooks: Function | undefined;

const hooks = {
  init(promise: Promise<unknown>, on: Promise<unknown> | undefined): void {
    const wait: Wait | undefined = on && { on, at: calls };
    if (wait) waits.set(promise, wait);
    if (job) job.lastAct = wait;
  },
  before(own: Promise<unknown>): void {
    job = undefined;
    const wait = waits.get(own);
    if (!wait) return;
    waits.delete(own);
    const carried = carriers.get(wait.on)?.filter(({ calledAt }) => calledAt <= wait.at);
    if (!carried && !wait.held) return;
    for (const { enter, lock } of carried ?? []) enter(lock);
    job = { own, held: [...(wait.held ?? []), ...(carried ?? [])].filter(({ lock }) => !lock.ended) };
  },
  settled(promise: Promise<unknown>): void {
    if (job && promise !== job.own) job.lastAct = promise;
  },
  after(): void {
    if (!job) return;
    const { own, held, lastAct = own } = job;
    job = undefined;
    if (held.length === 0) return;
    carriers.set(own, held);
    if ('on' in lastAct) lastAct.held = held;
    else carriers.set(lastAct, held);
  },
};

/** The same grant, for a caller who then runs inside it. Outside any scope it changes nothing. */
export function enterOnGrant<L extends Scoped & { onEnd?: () => void }>(granted: Promise<L>): Promise<L> {
  const enter = entrance();
  if (!enter) return granted;
  const calledAt = ++calls;
  if (followed++ === 0) startHooks();
  granted.then((lock) => {
    startHooks();
    carriers.set(granted, [{ lock, calledAt, enter }]);
    lock.onEnd = unfollow;
  }, unfollow);
  return granted;
}

/** Ours have to run after Node's own, which Node moves to the back whenever another async hook is enabled. */
function startHooks(): void {
  stopHooks?.();
  stopHooks = promiseHooks.createHook(hooks);
}

function unfollow(): void {
  if (--followed > 0) return;
  stopHooks?.();
  job = stopHooks = undefined;
}
