import type { Observable } from 'rxjs';
import { Acquisition, enclosingLock } from './acquisition.js';
import { enterOnGrant } from '../reentrancy/after-grant.js';
import { runInside } from '../reentrancy/scope.js';
import { Campaign, type RunTerm } from './campaign.js';
import { toMilliseconds } from '../api/duration.js';
import { LockBusyError, type LockKey } from '../api/errors.js';
import type { Handle } from './handle.js';
import { LockRuntime } from '../instance/lock-runtime.js';
import type { Leadership } from '../api/leadership.js';
import type { LockEvent } from '../api/lock-events.js';
import type { LockHandle } from '../api/lock-handle.js';
import { checkKey } from '../api/lock-key.js';
import {
  checkOptions,
  DEFAULT_OPTIONS,
  resolveOptions,
  type LockOptions,
  type LockSettings,
  type ResolvedOptions,
} from '../api/lock-options.js';
import type { LockInfo, LockLogger, LockStore } from '../store/lock-store.js';
import { DEFAULT_TIME } from '../store/timing.js';
import { checkStore, inspectLock, revokeHolders } from './operations.js';
import { retainerFinder, type Retainer } from '../reentrancy/retainer.js';
import { invalidValue } from '../api/invalid-value.js';

type Work<T> = (lock: LockHandle) => T | PromiseLike<T>;
type LeadOptions = Omit<LockOptions, 'wait' | 'signal'>;

/** The locks of one app instance. */
export class LockManager {
  /** What happens to this instance's locks. A listener that throws is logged, and harms no lock. */
  readonly events$: Observable<LockEvent>;
  private readonly runtime: LockRuntime;
  private readonly defaults: ResolvedOptions;
  private readonly tryDefaults: ResolvedOptions;
  protected readonly shutdownTimeout: number;
  private readonly campaigns = new Set<Campaign>();
  private readonly findRetainer: (() => Retainer | undefined) | undefined;
  private steppedDown = false;
  private closed: Promise<void> | undefined;

  constructor(store: LockStore, { ttl, wait, shutdownTimeout, releaseAfter }: LockSettings, logger: LockLogger) {
    this.findRetainer = retainerFinder(releaseAfter);
    this.defaults = resolveOptions({ ttl, wait }, DEFAULT_OPTIONS);
    this.tryDefaults = { ...this.defaults, wait: 0 };
    this.shutdownTimeout = toMilliseconds('shutdownTimeout', shutdownTimeout ?? DEFAULT_TIME, 0);
    this.runtime = new LockRuntime(store, logger);
    this.events$ = this.runtime.events.stream;
  }

  /** Runs `fn` under the lock. Its own error reaches the caller as it is; otherwise a lost lock rejects. */
  withLock<T>(key: LockKey, fn: Work<T>): Promise<T>;
  withLock<T>(key: LockKey, options: LockOptions | undefined, fn: Work<T>): Promise<T>;
  async withLock<T>(key: LockKey, second: LockOptions | Work<T> | undefined, third?: Work<T>): Promise<T> {
    const fn = workOf(second, third);
    const lock = await this.obtain(key, fn === second ? undefined : (second as LockOptions), this.defaults);
    let result: T;
    try {
      let time = this.runtime.clock.now();
      for (let doubt; (doubt = lock.doubt(time)); time = this.runtime.clock.now()) await doubt;
      const loss = lock.loss(time);
      if (loss) throw loss;
      result = await runInside(lock, fn);
    } catch (error) {
      await lock.end();
      throw error;
    }
    const loss = await lock.end();
    if (loss) throw lock.lossWith(loss, result);
    return result;
  }

  /** Waits for the lock. The caller releases it, most simply with `await using`. */
  acquire(key: LockKey, options?: LockOptions): Promise<LockHandle> {
    return enterOnGrant(this.obtain(key, options, this.defaults)).then(unlessLost);
  }

  /** As `acquire`, but `wait` defaults to 0, and the result is null when the lock is busy, and only then. */
  tryAcquire(key: LockKey, options?: LockOptions): Promise<LockHandle | null> {
    return enterOnGrant(this.obtain(key, options, this.tryDefaults)).then(unlessLost, (error: unknown) => {
      if (error instanceof LockBusyError) return null;
      throw error;
    });
  }

  /** The innermost lock that this call runs under, on `key` or on any. */
  current(key?: string): LockHandle | undefined {
    return enclosingLock(this.runtime, key);
  }

  /** Who holds the key, and how many app instances wait for it. */
  inspect(key: string): Promise<LockInfo> {
    return inspectLock(this.runtime, key);
  }

  /** Frees the key from its present holders. Resolves once each has been told, or its lease has run out. */
  forceRelease(key: string): Promise<void> {
    return revokeHolders(this.runtime, key);
  }

  /** Campaigns until stopped or shut down. `fn` is one term as leader, and should end when its signal aborts. */
  lead(key: LockKey, fn: Work<unknown>): Leadership;
  lead(key: LockKey, options: LeadOptions | undefined, fn: Work<unknown>): Leadership;
  lead(key: LockKey, second: LeadOptions | Work<unknown> | undefined, third?: Work<unknown>): Leadership {
    const fn = workOf(second, third);
    const options = fn === second ? {} : ((second as LeadOptions | undefined) ?? {});
    checkKey(key);
    checkOptions(options);
    const runTerm: RunTerm = (signal, term) =>
      this.withLock(key, { ...options, wait: Infinity, signal }, term as typeof fn);
    const campaign = new Campaign(this.runtime, key, runTerm, fn, this.steppedDown);
    this.campaigns.add(campaign);
    void campaign.finished.then(() => this.campaigns.delete(campaign));
    return campaign;
  }

  /** Rejects with a `LockUnavailableError` unless a lock could be granted now. */
  checkHealth(): Promise<void> {
    return checkStore(this.runtime);
  }

  protected async start(): Promise<void> {
    try {
      await this.runtime.connection.ready();
    } catch (error) {
      this.runtime.evict();
      await this.close();
      throw error;
    }
  }

  /** Ends every campaign, and starts no more. Locks are still granted. */
  protected stepDown(): void {
    this.steppedDown = true;
    for (const campaign of this.campaigns) void campaign.stop();
  }

  /** The first half of closing: leaders step down, waiters are refused, and the holders' time starts to run. */
  protected drain(): void {
    this.stepDown();
    this.runtime.drain(this.shutdownTimeout);
  }

  /** The second half: no new work is admitted, and the connections close once the holders have finished. */
  protected close(): Promise<void> {
    this.drain();
    return (this.closed ??= this.runtime.close());
  }

  private obtain(key: LockKey, options: LockOptions | undefined, defaults: ResolvedOptions): Promise<Handle> {
    return new Promise((resolve, reject) => {
      checkKey(key);
      const resolved = resolveOptions(options, defaults);
      new Acquisition(this.runtime, key, resolved, this.findRetainer?.(), resolve, reject).start();
    });
  }
}

function workOf<T>(second: unknown, third: Work<T> | undefined): Work<T> {
  const fn = third ?? second;
  if (typeof fn !== 'function') throw invalidValue('The last argument', fn, 'the function to run under the lock');
  return fn as Work<T>;
}

/** The process can stall between the grant and the caller's turn to run. */
function unlessLost(lock: Handle): Handle | Promise<Handle> {
  const doubt = lock.doubt();
  if (doubt) return doubt.then(() => unlessLost(lock));
  const loss = lock.loss();
  if (!loss) return lock;
  void lock.end();
  throw loss;
}
