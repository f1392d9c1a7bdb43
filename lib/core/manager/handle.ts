import type { AsyncResource } from 'node:async_hooks';
import type { Duration } from '../api/duration.js';
import { LockLostError, LockUsageError, type LockKey } from '../api/errors.js';
import { invalidValue } from '../api/invalid-value.js';
import type { LockHandle } from '../api/lock-handle.js';
import { toTtl, type ResolvedOptions } from '../api/lock-options.js';
import type { LockRuntime } from '../instance/lock-runtime.js';
import type { Turn } from '../lease/turn.js';
import type { Hold } from '../queue/hold.js';
import type { Retainer } from '../reentrancy/retainer.js';
import { runInside, type Scope } from '../reentrancy/scope.js';
import { detached } from '../runtime/detached.js';
import type { Timer } from '../runtime/timer-heap.js';
import { MIN_SUBSCRIBE_TIME } from '../store/timing.js';
import { handOver } from './hand-over.js';

/** A loss is logged once, by whichever of the calls that share the lease is still running. */
const logged = new WeakSet<LockLostError>();

const IN_DOUBT =
  'cannot be confirmed yet: the event loop was blocked for longer than heartbeatTimeout. ' +
  'Avoid blocking it, or raise heartbeatTimeout';

function ignore(): void {}

const SHARED = 'cannot be handed over while a nested call shares it. Hand over the outermost handle, after the nested calls';

/** One call's holds, as the caller sees them. Its own timer is `maxHold`. */
export class Handle implements LockHandle, Timer {
  readonly token: number;
  /** Whether every key was re-entered. */
  readonly nested: boolean;
  ended = false;
  dueAt = Infinity;
  heapIndex = -1;
  // Private to the language, so that logging a handle cannot print the connection's settings.
  readonly #runtime: LockRuntime;
  readonly #holds: readonly Hold[];
  readonly #retainer: Retainer | undefined;
  #controller: AbortController | undefined;
  #lost: LockLostError | undefined;
  #told = false;
  #kept = false;
  #succeeded = false;
  #dismissed = false;
  /** For a handle from `acquire`: the request or job that it was given to, or null outside any. */
  #owner: object | null | undefined;

  constructor(
    runtime: LockRuntime,
    readonly key: LockKey,
    holds: readonly Hold[],
    private readonly options: ResolvedOptions,
    /** NaN for a re-entry with no `minHold` or `maxHold`, which is not timed and emits no event. */
    private readonly grantedAt: number,
    private readonly context: AsyncResource | undefined,
    retainer: Retainer | undefined,
  ) {
    this.#retainer = retainer;
    this.#runtime = runtime;
    this.#holds = holds;
    this.token = holds[0]!.token;
    this.nested = true;
    for (const hold of holds) {
      hold.watcher = this;
      hold.retainer = retainer;
      if (!hold.parent) this.nested = false;
      if (options.minHold > 0) hold.lease.keepAtLeastUntil(grantedAt + options.minHold);
    }
    if (options.maxHold < Infinity) runtime.backgroundTimers.set(this, grantedAt + options.maxHold);
  }

  get signal(): AbortSignal {
    this.loss();
    this.#controller ??= new AbortController();
    if (this.#lost) this.#controller.abort(this.#lost);
    return this.#controller.signal;
  }

  tokenOf(key: string): number {
    const hold = this.holdOf(this.#runtime, key);
    if (!hold) throw invalidValue('The argument of tokenOf', key, 'one of the keys of this lock');
    return hold.token;
  }

  assertHeld(): void {
    const time = this.#runtime.clock.now();
    const loss = this.loss(time);
    this.#told = loss !== undefined;
    if (loss) throw loss;
    if (this.ended) throw this.error('is not held: it has been released');
    if (this.doubt(time)) throw this.error(IN_DOUBT);
  }

  async extend(ttl: Duration): Promise<void> {
    const ms = toTtl(ttl);
    for (let doubt; !this.ended && (doubt = this.doubt()); ) await doubt;
    this.assertHeld();
    try {
      await Promise.all(this.#holds.map((hold) => hold.lease.extend(ms)));
    } finally {
      this.#told = this.#lost !== undefined;
    }
  }

  async release(): Promise<void> {
    if (this.ended) return;
    const loss = await this.end(true);
    if (loss && !this.#told && !this.#controller) throw loss;
  }

  async handOver(ttl: Duration): Promise<string> {
    const ms = toTtl(ttl);
    for (let doubt; !this.ended && (doubt = this.doubt()); ) await doubt;
    this.assertHeld();
    const shared = this.#holds.find((hold) => hold.shared);
    if (shared) throw new LockUsageError(SHARED, { key: shared.key });
    const { backgroundTimers, events, clock } = this.#runtime;
    const held = clock.now() - this.grantedAt;
    this.ended = true;
    backgroundTimers.cancel(this);
    const receipt = await handOver(this.#runtime, this.key, this.#holds.map(({ lease }) => lease), ms);
    if (events.observed) events.emit({ type: 'released', key: this.key, token: this.token, held }, this.context);
    return receipt;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  run<T>(fn: (lock: LockHandle) => T): T {
    this.assertHeld();
    return runInside(this, fn);
  }

  /** The hold on `key`, or the first one, if this lock belongs to that app instance. */
  holdOf(runtime: LockRuntime, key: string | undefined): Hold | undefined {
    if (runtime !== this.#runtime) return undefined;
    // Nearly every lock has one key, and each nested call asks several times.
    if (key === undefined || key === this.key) return this.#holds[0];
    for (const hold of this.#holds) if (hold.key === key) return hold;
    return undefined;
  }

  loss(time = this.#runtime.clock.now()): LockLostError | undefined {
    if (this.ended) return this.#lost;
    if (time >= this.dueAt) this.onTimer();
    for (const hold of this.#holds) {
      const loss = hold.lease.loss(time);
      if (loss) this.lose(loss);
    }
    return this.#lost;
  }

  handOut(to: Scope | undefined): void {
    this.#owner = to?.root ?? null;
  }

  /** Whether code in that scope may have been given this handle, without being inside it. */
  mayBelongTo(scope: Scope | undefined): boolean {
    return this.#owner === null || (scope !== undefined && this.#owner === scope.root);
  }

  /** Throws the loss, or gives a doubt to wait out. The process can stall between a grant and the caller's turn. */
  checkEntry(): Promise<void> | undefined {
    const time = this.#runtime.clock.now();
    const doubt = this.doubt(time);
    if (this.loss(time)) throw this.#lost;
    return doubt;
  }

  /** Keeps the lock for up to `wait` after the running work. The function returned claims it, once, if still kept. */
  keepPastWork(): () => boolean {
    const { backgroundTimers, clock } = this.#runtime;
    let unclaimed = (this.#kept = true);
    const until = clock.now() + Math.max(this.options.wait, MIN_SUBSCRIBE_TIME);
    const timer = backgroundTimers.at(until, () => claim() && void this.end());
    const claim = (): boolean => {
      backgroundTimers.cancel(timer);
      const first = unclaimed;
      unclaimed = this.#kept = false;
      return first;
    };
    return claim;
  }

  outlivesWork(): boolean {
    return this.#kept;
  }

  /** While the store cannot vouch for one of the keys, a promise of its answer. Ask again once that has resolved. */
  doubt(time = this.#runtime.clock.now()): Promise<void> | undefined {
    for (const { lease } of this.#holds) {
      const answer = lease.doubt(time);
      if (answer) return answer;
    }
    return undefined;
  }

  /** Ends the caller's use of the lock, and gives the loss if there was one. A promise comes only if that takes time. */
  end(succeeded = false): LockLostError | undefined | Promise<LockLostError | undefined> {
    const time = this.#runtime.clock.now();
    this.loss(time);
    if (this.ended) return this.#lost;
    this.ended = true;
    this.#succeeded = succeeded && !this.#dismissed;
    let finished = false;
    let answer: ((loss: LockLostError | undefined) => void) | undefined;
    this.finish(time, () => {
      finished = true;
      answer?.(this.#lost);
    });
    return finished ? this.#lost : new Promise((resolve) => (answer = resolve));
  }

  /** The loss, carrying what the work returned. A nested call gets a copy, since the lease's error is not its own. */
  lossWith(loss: LockLostError, result: unknown): LockLostError {
    const shared = this.#holds.some((hold) => hold.parent);
    const error = shared ? new LockLostError('', { key: loss.key, cause: loss.cause }) : loss;
    error.message = loss.message;
    return Object.defineProperty(error, 'result', { value: result, configurable: true });
  }

  onTimer(): void {
    for (const { lease } of this.#holds) lease.lose(`it was held past its maxHold of ${this.options.maxHold} ms`);
  }

  lose(error: LockLostError): void {
    if (this.#lost) return;
    this.#lost = error;
    const { events, logger } = this.#runtime;
    detached(() => this.#controller?.abort(error));
    if (!logged.has(error)) logger.error(error.message);
    logged.add(error);
    if (this.nested) return;
    const { key, token } = this;
    if (events.observed) events.emit({ type: 'lost', key, token, held: this.#runtime.clock.now() - this.grantedAt, error }, this.context);
  }

  /** Aborts the signal while the lease goes on, so that the holder can wind down in safety. */
  dismiss(reason: string): void {
    const error = this.error(reason);
    this.#dismissed = true;
    detached(() => (this.#controller ??= new AbortController()).abort(error));
  }

  /** Answers the caller once it is known whether the work was protected. */
  private finish(time: number, done: () => void): void {
    const doubt = this.doubt(time);
    const retainer = this.#retainer;
    if (doubt) void this.finishAfter(doubt, done);
    else if (retainer && !retainer.settled && !this.#lost) this.retain(retainer, time, done);
    else this.close(this.#holds, time, done);
  }

  private async finishAfter(doubt: Promise<void>, done: () => void): Promise<void> {
    await doubt;
    this.finish(this.#runtime.clock.now(), done);
  }

  private retain(retainer: Retainer, time: number, done: () => void): void {
    // A hold inside another of the same retainer is kept by that one.
    const kept = this.#holds.filter((hold) => !hold.parent?.isUnder(retainer));
    if (kept.length === 0) return this.close(this.#holds, time, done);
    for (const hold of this.#holds) if (!kept.includes(hold)) hold.close(time, ignore);
    retainer.retain(kept, () => this.close(kept, this.#runtime.clock.now(), ignore));
    done();
  }

  private close(holds: readonly Hold[], time: number, done: () => void): void {
    const { backgroundTimers, events } = this.#runtime;
    backgroundTimers.cancel(this);
    const { cooldown } = this.options;
    if (cooldown > 0 && this.#succeeded && !this.#retainer?.failed) for (const { lease } of holds) lease.coolDown(cooldown);
    let open = holds.length;
    const closed = (loss: LockLostError | undefined, turn?: Turn): void => {
      if (loss) this.lose(loss);
      if (--open > 0) return;
      if (turn) turn.resume(done);
      else done();
      if (this.nested || this.#lost || !events.observed) return;
      events.emit({ type: 'released', key: this.key, token: this.token, held: time - this.grantedAt }, this.context);
    };
    for (const hold of holds) hold.close(time, closed);
  }

  error(message: string): LockLostError {
    return new LockLostError(message, { key: this.#holds[0]!.key });
  }
}
