import type { AsyncResource } from 'node:async_hooks';
import { now } from '../runtime/clock.js';
import { LockBusyError, LockUnavailableError, type LockKey } from '../api/errors.js';
import { Handle } from './handle.js';
import type { Hold } from '../reentrancy/hold.js';
import type { KeyTable } from './key-table.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import { currentScope, findInScope, type Scope } from '../reentrancy/scope.js';
import { takeSeveral } from './several-keys.js';
import { closingError, type LockRequest, type Waiter } from '../queue/waiter.js';
import type { Retainer } from './retainer.js';
import { RoutedRequest, type Router } from './routed-request.js';

/** The innermost lock of this app instance that the running code is inside, on `key` or on any. */
export function enclosingLock(table: KeyTable, key?: string, scope: Scope | undefined = currentScope()): Handle | undefined {
  return scope && findInScope((lock) => ((lock as Handle).holdOf(table, key) ? (lock as Handle) : undefined), scope);
}

/** One call on its way to a handle: it re-enters or queues for each key, and reports how the wait ended. */
export class Acquisition implements LockRequest<Hold>, Router {
  readonly since = now();
  private readonly context: AsyncResource | undefined;
  private readonly scope = currentScope();

  constructor(
    private readonly table: KeyTable,
    private readonly key: LockKey,
    readonly options: ResolvedOptions,
    private readonly retainer: Retainer | undefined,
    private readonly resolve: (handle: Handle) => void,
    private readonly onError: (error: unknown) => void,
  ) {
    this.context = table.events.capture();
  }

  start(): void {
    const { key, since } = this;
    if (typeof key === 'string') return this.take(key, this, since);
    takeSeveral(key, this.options, (one, options) => {
      // Each first try gets its own time for an answer, while every wait ends at the call's one deadline.
      const time = now();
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
    const { events } = this.table;
    this.onError(error);
    if (!events.observed) return;
    const waited = now() - this.since;
    if (error instanceof LockBusyError) events.emit({ type: 'busy', key, waited }, context);
    else if (error instanceof LockUnavailableError) events.emit({ type: 'unavailable', key, waited, error }, context);
  }

  holdFor(key: string): Hold | undefined {
    const enclosing = this.scope && enclosingLock(this.table, key, this.scope)?.holdOf(this.table, key);
    const retained = this.retainer?.holdOf(key);
    return retained && !enclosing?.isWithin(retained) ? retained : enclosing;
  }

  send(key: string, hold: Hold | undefined, request: LockRequest<Hold>, time = now()): Waiter<Hold> | undefined {
    const { table, scope } = this;
    const { signal } = request.options;
    if (signal?.aborted) return void request.reject(signal.reason);
    if (hold) return hold.reenter(request, time);
    // While the app closes, a holder may still take another key to finish its work.
    if (table.phase === 'closed' || (table.phase === 'closing' && !(scope && enclosingLock(table, undefined, scope)))) {
      return void request.reject(closingError(key));
    }
    return table.join(key, request, time);
  }

  private take(key: string, request: LockRequest<Hold>, time: number): void {
    if (this.retainer) new RoutedRequest(this, key, request, [this.retainer.listeners]).route();
    else this.send(key, this.holdFor(key), request, time);
  }

  private succeed(holds: readonly Hold[]): void {
    const { key, table, context } = this;
    const time = now();
    const handle = new Handle(table, key, holds, this.options, time, context, this.retainer);
    if (table.events.observed && !handle.nested) {
      // One job later, so that it follows the `released` of a holder who passed the lock on.
      const event = { type: 'acquired', key, token: handle.token, waited: time - this.since } as const;
      void Promise.resolve().then(() => table.events.emit(event, context));
    }
    this.resolve(handle);
  }
}
