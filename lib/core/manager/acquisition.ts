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
  readonly since: number;
  private readonly context: AsyncResource | undefined;

  constructor(
    private readonly runtime: LockRuntime,
    private readonly key: LockKey,
    private readonly caller: Caller,
    private readonly onHandle: (handle: Handle) => void,
    private readonly onError: (error: unknown) => void,
  ) {
    this.options = caller.options;
    this.since = runtime.clock.now();
    this.context = runtime.events.capture();
  }

  get dropsBusyError(): boolean {
    return this.caller.method === 'tryAcquire';
  }

  start(): void {
    const { key, since, caller } = this;
    if (typeof key === 'string') {
      caller.trace(key, since);
      return this.take(key, this, since);
    }
    for (const one of key) caller.trace(one, since);
    void new SeveralKeys(this.runtime.clock, key, this).take();
  }

  holdFor(key: string): Hold | undefined {
    return this.caller.holdFor(key);
  }

  send(key: string, hold: Hold | undefined, request: LockRequest<Hold>, time = this.runtime.clock.now()): Waiter<Hold> | undefined {
    const { runtime } = this;
    const { signal } = request.options;
    if (signal?.aborted) return void request.reject(signal.reason);
    if (hold) return hold.reenter(request, time);
    // While the app closes, a holder may still take another key to finish its work.
    if (runtime.phase === 'closed' || (runtime.phase === 'closing' && !this.caller.isHolder)) {
      return void request.reject(closingError(key));
    }
    return KeyQueue.join(runtime, key, request, time);
  }

  grant(hold: Hold, time: number): void {
    this.succeed([hold], time);
  }

  reject(error: unknown): void {
    const { key, context } = this;
    const { events, clock } = this.runtime;
    if (events.observed) {
      const waited = clock.now() - this.since;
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

  take(key: string, request: LockRequest<Hold>, time: number): void {
    const { caller } = this;
    const unawaited = caller.unawaited(key);
    const triggers = caller.retainer ? [caller.retainer, ...(unawaited ?? [])] : unawaited;
    if (!triggers) return void this.send(key, caller.holdFor(key), request, time);
    const routed = new RoutedRequest(this, key, request, triggers);
    if (unawaited) routed.routeSoon(time);
    else routed.route();
  }

  succeed(holds: readonly Hold[], time = this.runtime.clock.now()): void {
    const { key, runtime, context, caller } = this;
    const handle = new Handle(runtime, key, holds, this.options, time, context, caller.retainer);
    if (caller.method !== 'withLock') handle.handOut(caller.scope);
    if (runtime.events.observed && !handle.nested) {
      runtime.events.emitSoon({ type: 'acquired', key, token: handle.token, waited: time - this.since }, context);
    }
    this.onHandle(handle);
  }
}
