import { setImmediate } from 'node:timers';
import { detached } from '../runtime/detached.js';
import { Listeners } from './listeners.js';

/** The watches that have put something off until the next turn of the event loop. Nearly all leave again at once. */
const deferring: AwaitWatch[] = [];
let scheduled = false;

function onNextTurn(): void {
  scheduled = false;
  for (const watch of deferring.splice(0)) watch.stopDeferring();
}

/**
 * Sees whether anyone waits for the result of one call. A call that is made inside a hold re-enters it only then:
 * otherwise it would run beside the holder.
 */
export class AwaitWatch {
  awaited = false;
  /** Whether it is still worth giving the caller time to await the call. */
  mayDefer = true;
  private deferred: (() => void)[] | undefined;
  private subscribed: Listeners | undefined;

  /** Each is run when the call becomes awaited. */
  get listeners(): Listeners {
    return (this.subscribed ??= new Listeners());
  }

  /** Runs `fn` when the call becomes awaited, or on the next turn of the event loop if that comes first. */
  defer(fn: () => void): void {
    if (this.deferred) return void this.deferred.push(fn);
    this.deferred = [fn];
    deferring.push(this);
    if (!scheduled) detached(() => setImmediate(onNextTurn));
    scheduled = true;
  }

  stopDeferring(): void {
    const { deferred } = this;
    this.mayDefer = false;
    if (!deferred) return;
    this.deferred = undefined;
    while (deferring.at(-1)?.mayDefer === false) deferring.pop();
    for (const fn of deferred) fn();
  }

  /** A promise that settles as `source` does, and reports to this watch. */
  follow<T>(source: Promise<T>): Promise<T> {
    return new WatchedPromise<T>(this, (resolve, reject) => void source.then(this.beforeResolve(resolve), reject));
  }

  /** Called just before an `await` or a fulfilment handler is attached to one of this watch's promises. */
  onAwait(_promise: Promise<unknown>): void {
    if (this.awaited) return;
    this.awaited = true;
    this.subscribed?.run();
    this.stopDeferring();
  }

  protected beforeResolve<T>(resolve: (value: T) => void): (value: T) => void {
    return resolve;
  }
}

type Executor<T> = (resolve: (value: T) => void, reject: (error: unknown) => void) => void;

/** Set while a promise is derived by the built-in methods, which read `constructor` and call `then` themselves. */
let deriving = false;

function quietly<T>(derive: () => T): T {
  const before = deriving;
  deriving = true;
  try {
    return derive();
  } finally {
    deriving = before;
  }
}

/** `catch` and `finally` wait for no result, so what they return is watched in turn. */
class WatchedPromise<T> extends Promise<T> {
  readonly #watch: AwaitWatch;

  static {
    // `await` and `Promise.resolve` read `constructor` first. Told `Promise`, they go on as with any other promise.
    Object.defineProperty(this.prototype, 'constructor', {
      get(this: object) {
        if (!deriving && #watch in this) this.#watch.onAwait(this);
        return Promise;
      },
    });
  }

  constructor(watch: AwaitWatch, executor: Executor<T>) {
    super(executor);
    this.#watch = watch;
  }

  // oxlint-disable-next-line unicorn/no-thenable -- it is a promise
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    if (deriving) return super.then(onValue, onError);
    const awaits = typeof onValue === 'function';
    if (awaits) this.#watch.onAwait(this);
    const derived = quietly(() => super.then(onValue, onError));
    return awaits ? derived : this.#watch.follow(derived);
  }

  override finally(onEnd?: (() => void) | null): Promise<T> {
    return this.#watch.follow(quietly(() => super.finally(onEnd)));
  }
}
