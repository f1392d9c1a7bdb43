import type { AsyncResource } from 'node:async_hooks';
import { LockBusyError, LockUnavailableError, type LockKey } from '../api/errors.js';
import { Handle } from './handle.js';
import { KeyQueue } from '../queue/key-queue.js';
import type { Hold } from '../queue/hold.js';
import { closingError, type LockRuntime } from '../instance/lock-runtime.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import { currentScope, findInScope, type Scope } from '../reentrancy/scope.js';
import { takeSeveral } from './several-keys.js';
import { type LockRequest, type Waiter } from '../queue/waiter.js';
import type { Retainer } from '../reentrancy/retainer.js';
import { RoutedRequest, type Router } from '../reentrancy/routed-request.js';

/** The innermost lock of this app instance that the running code is inside, on `key` or on any. */
export function enclosingLock(runtime: LockRuntime, key?: string, scope: Scope | undefined = currentScope()): Handle | undefined {
  return scope && findInScope((lock) => ((lock as Handle).holdOf(runtime, key) ? (lock as Handle) : undefined), scope);
}

/** One call on its way to a handle: it re-enters or queues for each key, and reports how the wait ended. */
export class Acquisition implements LockRequest<Hold>, Router {
  readonly since: number;
  private readonly context: AsyncResource | undefined;
  private readonly scope = currentScope();

  constructor(
    private readonly runtime: LockRuntime,
    private readonly key: LockKey,
    readonly options: ResolvedOptions,
    private readonly retainer: Retainer | undefined,
    private readonly resolve: (handle: Handle) => void,
    private readonly onError: (error: unknown) => void,
  ) {
    this.since = runtime.clock.now();
    this.context = runtime.events.capture();
  }

  start(): void {
    const { key, since } = this;
    if (typeof key === 'string') return this.take(key, this, since);
    takeSeveral(this.runtime.clock, key, this.options, (one, options) => {
      // Each first try gets its own time for an answer, while every wait ends at the call's one deadline.
      const time = this.runtime.clock.now();
      const from = options.wait === this.options.wait ? since : time;
      return new Promise((grant, reject) => this.take(one, { options, since: from, grant, reject }, time));
    }).then(
      (holds) => this.succeed(holds),
      (error: unknown) => this.reject(error),
    );
  }

  grant(hold: Hold): void {
    this.succeed([hold]);
  }

  reject(error: unknown): void {
    const { key, context } = this;
    const { events } = this.runtime;
    if (events.observed) {
      const waited = this.runtime.clock.now() - this.since;
      if (error instanceof LockBusyError) events.emitSoon({ type: 'busy', key, waited }, context);
      if (error instanceof LockUnavailableError) events.emitSoon({ type: 'unavailable', key, waited, error }, context);
    }
    this.onError(error);
  }

  holdFor(key: string): Hold | undefined {
    const enclosing = this.scope && enclosingLock(this.runtime, key, this.scope)?.holdOf(this.runtime, key);
    const retained = this.retainer?.holdOf(key);
    return retained && !enclosing?.isWithin(retained) ? retained : enclosing;
  }

  send(key: string, hold: Hold | undefined, request: LockRequest<Hold>, time = this.runtime.clock.now()): Waiter<Hold> | undefined {
    const { runtime, scope } = this;
    const { signal } = request.options;
    if (signal?.aborted) return void request.reject(signal.reason);
    if (hold) return hold.reenter(request, time);
    // While the app closes, a holder may still take another key to finish its work.
    if (runtime.phase === 'closed' || (runtime.phase === 'closing' && !(scope && enclosingLock(runtime, undefined, scope)))) {
      return void request.reject(closingError(key));
    }
    return KeyQueue.join(runtime, key, request, time);
  }

  private take(key: string, request: LockRequest<Hold>, time: number): void {
    if (this.retainer) new RoutedRequest(this, key, request, [this.retainer.listeners]).route();
    else this.send(key, this.holdFor(key), request, time);
  }

  private succeed(holds: readonly Hold[]): void {
    const { key, runtime, context } = this;
    const time = this.runtime.clock.now();
    const handle = new Handle(runtime, key, holds, this.options, time, context, this.retainer);
    if (runtime.events.observed && !handle.nested) {
      runtime.events.emitSoon({ type: 'acquired', key, token: handle.token, waited: time - this.since }, context);
    }
    this.resolve(handle);
  }
}
