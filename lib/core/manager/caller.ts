import { LockBusyError } from '../api/errors.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import type { LockRuntime } from '../instance/lock-runtime.js';
import type { Hold } from '../queue/hold.js';
import { KeyQueue } from '../queue/key-queue.js';
import type { AwaitWatch } from '../reentrancy/await-watch.js';
import type { Retainer } from '../reentrancy/retainer.js';
import { firstLive, type Scope } from '../reentrancy/scope.js';
import type { Handle } from './handle.js';

/** How a lock was asked for. */
export type Method = 'withLock' | 'acquire' | 'tryAcquire';

const WHY = {
  detached:
    'this call was made inside a hold on the same key, and nothing awaits it, so it waited for that hold. ' +
    'Await it to re-enter, or give it a wait that outlasts the hold',
  outside:
    'this call was made from a hold on the same key, through an event or locks.outside(), so it waited for that ' +
    'hold. Call it directly or use emitAsync to re-enter, or give it a wait that outlasts the hold',
  notReentrant:
    'the caller itself holds it, and reentrant is false. Remove that option, or make the call after the release',
  permit:
    'the caller itself holds it, and acquire with a limit always takes a new permit. ' +
    'Release one first, or re-enter with withLock',
  sibling: 'another branch of the same hold was inside it. Raise wait, or await the branches one after the other',
  handle:
    'a handle from acquire() in this process holds it. If that is the caller\'s own, it waited for itself: ' +
    'make the call inside lock.run(), or use withLock',
};

/** Errors that get their stack where the call is awaited, since none was taken when it was made. */
const untraced = new WeakSet<Error>();

export function withCallerStack(error: unknown): unknown {
  if (untraced.delete(error as Error)) Error.captureStackTrace(error as Error, withCallerStack);
  return error;
}

/** The innermost link of the scope whose lock is this app instance's, on `key` or on any. */
export function enclosingLink(runtime: LockRuntime, from: Scope | undefined, key?: string): Scope | undefined {
  let link = firstLive(from);
  while (link && !(link.lock as Handle).holdOf(runtime, key)) link = firstLive(link.parent);
  return link;
}

/** Where one call was made, which decides the holds that it may enter. */
export class Caller {
  private readonly reentrant: boolean;
  private callSite: Error | undefined;

  constructor(
    private readonly runtime: LockRuntime,
    readonly method: Method,
    readonly options: ResolvedOptions,
    readonly scope: Scope | undefined,
    readonly watch: AwaitWatch | undefined,
    readonly retainer: Retainer | undefined,
  ) {
    // A loop that takes a permit and starts work would otherwise nest every permit in the one before.
    this.reentrant = options.reentrant && (method === 'withLock' || typeof options.kind !== 'number');
  }

  /** Whether the call was made inside one of this app instance's locks. */
  get isHolder(): boolean {
    return enclosingLink(this.runtime, this.scope) !== undefined;
  }

  /** The keys of the locks that the call was made in. */
  heldKeys(): string[] {
    const keys = new Set<string>();
    for (let link = enclosingLink(this.runtime, this.scope); link; link = enclosingLink(this.runtime, link.parent)) {
      for (const key of [(link.lock as Handle).key].flat()) keys.add(key);
    }
    return [...keys];
  }

  /** The calls, this one and those around it, that must become awaited before it may re-enter the key. */
  unawaited(key: string): AwaitWatch[] | undefined {
    const own = this.reentrant && enclosingLink(this.runtime, this.scope, key);
    if (!own) return undefined;
    let watches = this.watch?.awaited === false ? [this.watch] : undefined;
    for (let link = firstLive(this.scope)!; link !== own; link = firstLive(link.parent)!) {
      if (link.watch?.awaited === false) (watches ??= []).push(link.watch);
    }
    return watches;
  }

  /** The hold on the key that the call may enter once none of those is left. */
  holdOnceAwaited(key: string): Hold | undefined {
    return this.reentrant ? this.enclosingHold(key) : undefined;
  }

  /** The hold on the key that the call may enter now. */
  holdFor(key: string): Hold | undefined {
    const enclosing = this.unawaited(key) ? undefined : this.holdOnceAwaited(key);
    const retained = this.retainer?.holdOf(key);
    return retained && !enclosing?.isWithin(retained) ? retained : enclosing;
  }

  /** Takes the stack while the caller is still on it, if the call may come to wait for the caller's own lock. */
  trace(key: string): void {
    const { traces } = this.runtime;
    if (!this.scope || traces.spent || this.callSite || this.method === 'tryAcquire') return;
    if (!this.enclosingHold(key) && !this.holdLeft(key)) return;
    traces.spend();
    this.callSite = new Error();
  }

  /** The error for a wait that has ended, if what it waited for is, or may be, the caller's own lock. */
  selfWaitError(key: string): LockBusyError | undefined {
    const why = this.method === 'tryAcquire' ? undefined : this.reasonToWait(key);
    if (!why) return undefined;
    const error = new LockBusyError(`is busy after a wait of ${this.options.wait} ms: ${why}`, { key });
    if (this.callSite) error.stack = this.callSite.stack?.replace(/^.*/, () => String(error));
    else untraced.add(error);
    return error;
  }

  private reasonToWait(key: string): string | undefined {
    if (this.enclosingHold(key)) {
      if (!this.reentrant) return this.options.reentrant ? WHY.permit : WHY.notReentrant;
      return this.unawaited(key) ? WHY.detached : WHY.sibling;
    }
    if (this.holdLeft(key)) return WHY.outside;
    const handle = KeyQueue.find(this.runtime, key)?.firstHold?.watcher as Handle | undefined;
    return handle?.mayBelongTo(this.scope) ? WHY.handle : undefined;
  }

  private enclosingHold(key: string): Hold | undefined {
    return (enclosingLink(this.runtime, this.scope, key)?.lock as Handle | undefined)?.holdOf(this.runtime, key);
  }

  private holdLeft(key: string): Hold | undefined {
    for (const lock of this.scope?.left ?? []) {
      const hold = !lock.ended && (lock as Handle).holdOf(this.runtime, key);
      if (hold) return hold;
    }
    return undefined;
  }
}
