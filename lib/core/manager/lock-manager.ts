import type { Observable } from 'rxjs';
import { toMilliseconds } from '../api/duration.js';
import { LockBusyError, type LockKey } from '../api/errors.js';
import { invalidValue } from '../api/invalid-value.js';
import type { Leadership } from '../api/leadership.js';
import type { LockEvent } from '../api/lock-events.js';
import type { LockHandle } from '../api/lock-handle.js';
import type { ListedLock, LockInfo } from '../api/lock-info.js';
import { checkKey } from '../api/lock-key.js';
import {
  checkOptions,
  DEFAULT_OPTIONS,
  resolveOptions,
  type LockOptions,
  type LockSettings,
  type ResolvedOptions,
} from '../api/lock-options.js';
import { LockRuntime } from '../instance/lock-runtime.js';
import { AwaitWatch } from '../reentrancy/await-watch.js';
import { GrantWatch } from '../reentrancy/grant-watch.js';
import { retainerFinder, type Retainer } from '../reentrancy/retainer.js';
import { currentScope, firstLive, runOutside, type Scope } from '../reentrancy/scope.js';
import type { LockLogger, LockStore } from '../store/lock-store.js';
import { DEFAULT_TIME } from '../store/timing.js';
import { Acquisition } from './acquisition.js';
import { Caller, enclosingLink, withCallerStack, type Method } from './caller.js';
import { Campaign, type RunTerm } from './campaign.js';
import { takeOver } from './hand-over.js';
import type { Handle } from './handle.js';
import { checkStore, inspectLock, listLocks, revokeHolders } from './operations.js';
import { readReceipt } from './receipt.js';
import { runLocked, whenTrusted } from './run-locked.js';

type Work<T> = (lock: LockHandle) => T | PromiseLike<T>;
type ResumeOptions = Omit<LockOptions, 'mode' | 'limit' | 'permits'>;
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

  constructor(store: LockStore, settings: LockSettings, logger: LockLogger) {
    const { ttl, wait, reentrant, shutdownTimeout, releaseAfter } = settings;
    this.findRetainer = retainerFinder(releaseAfter);
    this.defaults = resolveOptions({ ttl, wait, reentrant }, DEFAULT_OPTIONS);
    this.tryDefaults = { ...this.defaults, wait: 0 };
    this.shutdownTimeout = toMilliseconds('shutdownTimeout', shutdownTimeout ?? DEFAULT_TIME, 0);
    this.runtime = new LockRuntime(store, logger);
    this.events$ = this.runtime.events.stream;
  }

  /** Runs `fn` under the lock. Its own error reaches the caller as it is; otherwise a lost lock rejects. */
  withLock<T>(key: LockKey, fn: Work<T>): Promise<T>;
  withLock<T>(key: LockKey, options: LockOptions | undefined, fn: Work<T>): Promise<T>;
  withLock<T>(key: LockKey, second: LockOptions | Work<T> | undefined, third?: Work<T>): Promise<T> {
    const fn = third ?? second;
    if (typeof fn !== 'function') return Promise.reject(notWork(fn));
    const options = fn === second ? undefined : (second as LockOptions);
    const scope = currentScope();
    const watch = firstLive(scope) && new AwaitWatch();
    const result = runLocked(this.obtain('withLock', key, options, scope, watch), fn, watch);
    return watch ? watch.follow(result) : result;
  }

  /** Waits for the lock. The caller releases it, most simply with `await using`. */
  acquire(key: LockKey, options?: LockOptions): Promise<LockHandle> {
    return this.handOut('acquire', key, options, rethrow) as Promise<LockHandle>;
  }

  /** As `acquire`, but `wait` defaults to 0, and the result is null when the lock is busy, and only then. */
  tryAcquire(key: LockKey, options?: LockOptions): Promise<LockHandle | null> {
    return this.handOut('tryAcquire', key, options, nullIfBusy);
  }

  /** Takes up a lock that was handed over, here or in another instance. A used, expired or lost receipt rejects. */
  async resume(receipt: string, options?: ResumeOptions): Promise<LockHandle> {
    const transit = readReceipt(receipt);
    const given = resolveOptions(options, this.defaults);
    if (given.kind !== 'write') throw invalidValue('The options of resume', options, 'free of mode and limit, which the receipt has');
    const resolved = { ...given, kind: transit.kind, permits: transit.permits };
    const caller = new Caller(this.runtime, 'acquire', resolved, currentScope(), undefined, this.findRetainer?.());
    const lock = await new Promise<Handle>((resolve, reject) => {
      const acquisition = new Acquisition(this.runtime, transit.key, caller, resolve, reject);
      takeOver(this.runtime, transit, resolved).then(
        (holds) => acquisition.succeed(holds),
        (error: unknown) => acquisition.reject(error),
      );
    });
    return whenTrusted(lock);
  }

  /** Runs `fn` outside every hold, so that what it locks waits like anyone. */
  outside<T>(fn: () => T): T {
    if (typeof fn !== 'function') throw invalidValue('The argument of outside', fn, 'a function');
    return runOutside(fn);
  }

  /** The innermost lock that this call runs under, on `key` or on any. */
  current(key?: string): LockHandle | undefined {
    return enclosingLink(this.runtime, currentScope(), key)?.lock as Handle | undefined;
  }

  /** Who holds the key, and how many app instances wait for it. */
  inspect(key: string): Promise<LockInfo> {
    return inspectLock(this.runtime, key);
  }

  /** The locks that are held or awaited and whose keys begin with this text, in no order. */
  list(start = ''): AsyncIterable<ListedLock> {
    return listLocks(this.runtime, start);
  }

  /** Frees the key from its present holders. Resolves once each has been told, or its lease has run out. */
  forceRelease(key: string): Promise<void> {
    return revokeHolders(this.runtime, key);
  }

  /** Campaigns until stopped or shut down. `fn` is one term as leader, and should end when its signal aborts. */
  lead(key: LockKey, fn: Work<unknown>): Leadership;
  lead(key: LockKey, options: LeadOptions | undefined, fn: Work<unknown>): Leadership;
  lead(key: LockKey, second: LeadOptions | Work<unknown> | undefined, third?: Work<unknown>): Leadership {
    const fn = third ?? second;
    if (typeof fn !== 'function') throw notWork(fn);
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

  private handOut(
    method: Method,
    key: LockKey,
    options: LockOptions | undefined,
    onError: (error: unknown) => null,
  ): Promise<LockHandle | null> {
    const scope = currentScope();
    const watch = scope && new GrantWatch(scope);
    const acquiring = this.obtain(method, key, options, scope, watch);
    if (!watch) return acquiring.then(whenTrusted, onError);
    return watch.follow(acquiring.then((lock) => whenTrusted(watch.granted(lock)), onError));
  }

  private obtain(
    method: Method,
    key: LockKey,
    given: LockOptions | undefined,
    scope: Scope | undefined,
    watch: AwaitWatch | undefined,
  ): Promise<Handle> {
    return new Promise((resolve, reject) => {
      checkKey(key);
      const options = resolveOptions(given, method === 'tryAcquire' ? this.tryDefaults : this.defaults);
      const caller = new Caller(this.runtime, method, options, scope, watch, this.findRetainer?.());
      new Acquisition(this.runtime, key, caller, resolve, reject).start();
    });
  }
}

function notWork(value: unknown): Error {
  return invalidValue('The last argument', value, 'the function to run under the lock');
}

function rethrow(error: unknown): never {
  throw withCallerStack(error);
}

function nullIfBusy(error: unknown): null {
  if (error instanceof LockBusyError) return null;
  throw error;
}
