import { detached } from '../runtime/detached.js';
import { LockLostError, LockUsageError, type LockKey } from '../api/errors.js';
import type { Handle } from './handle.js';
import type { LockRuntime } from '../instance/lock-runtime.js';
import type { Leadership } from '../api/leadership.js';
import { quote } from '../api/quote.js';
import { isInside } from '../reentrancy/scope.js';
import { RECESS } from '../store/timing.js';

/** Waits for the lock, unless the signal aborts, and runs the function under it. */
export type RunTerm = (signal: AbortSignal, term: (lock: Handle) => unknown) => Promise<unknown>;

export class Campaign implements Leadership {
  readonly finished: Promise<void>;
  readonly #runtime: LockRuntime;
  private readonly stopped = new AbortController();
  private lock: Handle | undefined;

  constructor(runtime: LockRuntime, key: LockKey, runTerm: RunTerm, fn: (lock: Handle) => unknown, tooLate: boolean) {
    this.#runtime = runtime;
    if (tooLate) this.stopped.abort();
    this.finished = detached(() => this.run(key, runTerm, fn));
  }

  get isLeader(): boolean {
    const { lock } = this;
    return lock !== undefined && !lock.ended && !lock.signal.aborted && !lock.doubt();
  }

  async stop(): Promise<void> {
    this.stopped.abort();
    this.lock?.dismiss('is being handed over: this leader was told to stop');
    // A leader that stops itself cannot wait for its own end.
    if (!isInside(this.lock)) await this.finished;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  private async run(key: LockKey, runTerm: RunTerm, fn: (lock: Handle) => unknown): Promise<void> {
    const { signal } = this.stopped;
    while (!signal.aborted && !this.#runtime.draining) {
      try {
        await runTerm(signal, (lock) => (signal.aborted ? undefined : fn((this.lock = lock))));
      } catch (error) {
        if (signal.aborted) return;
        const expected = error instanceof LockLostError || this.lock?.signal.aborted;
        if (!expected) this.#runtime.logger.error(`Leading ${quote(key)} failed: ${String(error)}`);
        if (error instanceof LockUsageError && !this.lock) return;
      } finally {
        this.lock = undefined;
      }
      await this.#runtime.sleep(RECESS, signal);
    }
  }
}
