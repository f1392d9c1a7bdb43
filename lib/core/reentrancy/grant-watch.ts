import v8 from 'node:v8';
import { AwaitWatch } from './await-watch.js';
import { enter, type Scope, type Scoped } from './scope.js';

/*
 * Puts the code after `await acquire()` inside the lock. Calling `enterWith` in `acquire` cannot do that: it also
 * reaches each branch that the caller starts later in the same tick, and those must wait their turn.
 *
 * So V8's promise hooks are on for two moments. At the `await` they note which job waits for the grant itself, and
 * at the grant they put that job inside. Whatever else it wakes or returns to stays outside.
 */

/** Bun and Deno have no promise hooks that work. There a handle is entered through `run`. */
const HAS_HOOKS = !process.versions.bun && !process.versions.deno;

const grants = new WeakMap<Promise<unknown>, GrantWatch>();
const jobs = new WeakMap<Promise<unknown>, GrantWatch>();
let moments = 0;
let stopHooks: Function | undefined;

const hooks = {
  init(job: Promise<unknown>, awaited: Promise<unknown> | undefined): void {
    const watch = awaited && grants.get(awaited);
    if (watch) jobs.set(job, watch);
  },
  before(job: Promise<unknown>): void {
    jobs.get(job)?.admit();
  },
};

/** Keeps the hooks on until the jobs that the running code is about to queue have run. */
function hookMoment(): void {
  if (!HAS_HOOKS) return;
  moments++;
  // Started afresh because ours must run after Node's own, which Node moves to the back when an async hook is enabled.
  stopHooks?.();
  stopHooks = v8.promiseHooks.createHook(hooks);
  void Promise.resolve().then().then(endMoment);
}

function endMoment(): void {
  if (--moments > 0) return;
  stopHooks?.();
  stopHooks = undefined;
}

/** Watches an `acquire` that was called in a request or a hold. */
export class GrantWatch extends AwaitWatch {
  private lock: Scoped | undefined;

  constructor(private readonly origin: Scope) {
    super();
  }

  granted<L extends Scoped>(lock: L): L {
    return (this.lock = lock);
  }

  /** Puts the running job inside the lock. */
  admit(): void {
    if (this.lock) enter(this.lock, this.origin);
  }

  override onAwait(promise: Promise<unknown>): void {
    super.onAwait(promise);
    grants.set(promise, this);
    hookMoment();
  }

  protected override beforeResolve<T>(resolve: (value: T) => void): (value: T) => void {
    return (value) => {
      if (this.lock) hookMoment();
      resolve(value);
    };
  }
}
