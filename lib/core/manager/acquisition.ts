import type { AsyncResource } from 'node:async_hooks';
import { LockBusyError, LockUnavailableError, type LockKey } from '../api/errors.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import { closingError, type LockRuntime } from '../instance/lock-runtime.js';
import type { Hold } from '../queue/hold.js';
import { KeyQueue } from '../queue/key-queue.js';
import type { LockRequest, Waiter } from '../queue/waiter.js';
import { RoutedRequest, type Router } from '../reentrancy/routed-request.js';
import type { Caller } from './caller.js';
import { Handle } from './handle.js';
import { SeveralKeys, type SeveralKeysCall } from './several-keys.js';

/** One call on its way to a handle: it re-enters or queues for each key, and reports how the wait ended. */
export class Acquisition implements LockRequest<Hold>, Router, SeveralKeysCall {
  readonly options: ResolvedOptions;
  private readonly context: AsyncResource | undefined;
  private startedAt: number | undefined;

  constructor(
    private readonly runtime: LockRuntime,
    private readonly key: LockKey,
    private readonly caller: Caller,
    private readonly onHandle: (handle: Handle) => void,
    private readonly onError: (error: unknown) => void,
  ) {
    this.options = caller.options;
    const { minHold, maxHold } = this.options;
    const mayGoUntimed = caller.watch && typeof key === 'string' && minHold === 0 && maxHold === Infinity;
    if (!mayGoUntimed) this.startedAt = runtime.clock.now();
    this.context = runtime.events.capture();
  }

  /** A plain nested call reads it at first need, which never comes if it re-enters at once. */
  get since(): number {
    return (this.startedAt ??= this.runtime.clock.now());
  }

  get dropsBusyError(): boolean {
    return this.caller.method === 'tryAcquire';
  }

  start(): void {
    const { key, caller } = this;
    if (typeof key === 'string') {
      caller.trace(key);
      return this.take(key, this, this.startedAt);
    }
    for (const one of key) caller.trace(one);
    void new SeveralKeys(this.runtime.clock, key, this).take();
  }

  holdFor(key: string): Hold | undefined {
    return this.caller.holdFor(key);
  }

  send(key: string, hold: Hold | undefined, request: LockRequest<Hold>, time?: number): Waiter<Hold> | undefined {
    const { runtime } = this;
    const { signal } = request.options;
    if (signal?.aborted) return void request.reject(signal.reason);
    if (hold) return hold.reenter(request, this.startedAt === undefined ? undefined : runtime.clock.now());
    // While the app closes, a holder may still take another key to finish its work.
    if (runtime.phase === 'closed' || (runtime.phase === 'closing' && !this.caller.isHolder)) {
      return void request.reject(closingError(key));
    }
    return KeyQueue.join(runtime, key, request, time ?? this.now());
  }

  grant(hold: Hold, time = NaN): void {
    this.succeed([hold], time);
  }

  reject(error: unknown): void {
    const { key, context } = this;
    const { events } = this.runtime;
    if (events.observed) {
      const waited = this.now() - this.since;
      if (error instanceof LockBusyError) events.emitSoon({ type: 'busy', key, waited }, context);
      if (error instanceof LockUnavailableError) events.emitSoon({ type: 'unavailable', key, waited, error }, context);
    }
    this.onError(error);
  }

  busyError(key: string): LockBusyError | undefined {
    return this.caller.selfWaitError(key);
  }

  heldKeys(): readonly string[] {
    return this.caller.heldKeys();
  }

  take(key: string, request: LockRequest<Hold>, time?: number): void {
    const { caller } = this;
    const unawaited = caller.unawaited(key);
    // The caller gets the rest of this turn of the event loop to await the call, so that re-entry sends no command.
    if (unawaited?.[0]!.mayDefer) return unawaited[0]!.defer(() => this.take(key, request));
    const triggers = caller.retainer ? [caller.retainer, ...(unawaited ?? [])] : unawaited;
    if (triggers) new RoutedRequest(this, key, request, triggers).route();
    else this.send(key, caller.holdOnceAwaited(key), request, time);
  }

  succeed(holds: readonly Hold[], time = this.now()): void {
    const { key, runtime, context, caller } = this;
    const handle = new Handle(runtime, key, holds, this.options, time, context, caller.retainer);
    if (caller.method !== 'withLock') handle.handOut(caller.scope);
    if (!handle.nested && runtime.events.observed) {
      runtime.events.emitSoon({ type: 'acquired', key, token: handle.token, waited: time - this.since }, context);
    }
    this.onHandle(handle);
  }

  /** Never before `since`, or a wait of 0 would not be over. */
  private now(): number {
    return this.startedAt === undefined ? this.since : this.runtime.clock.now();
  }
}
