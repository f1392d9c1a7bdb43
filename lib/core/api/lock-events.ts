import { AsyncResource } from 'node:async_hooks';
import { Observable, Subject, Subscriber, type Observer, type Operator, type Subscription } from 'rxjs';
import type { LockKey, LockLostError, LockUnavailableError } from './errors.js';
import type { LockLogger } from '../store/lock-store.js';

/** `waited` and `held` are milliseconds. A lock that was lost emits no `released`, and re-entry emits nothing. */
export type LockEvent = { readonly key: LockKey } & (
  | { readonly type: 'acquired'; readonly token: number; readonly waited: number }
  | { readonly type: 'busy'; readonly waited: number }
  | { readonly type: 'unavailable'; readonly waited: number; readonly error: LockUnavailableError }
  | { readonly type: 'released'; readonly token: number; readonly held: number }
  | { readonly type: 'lost'; readonly token: number; readonly held: number; readonly error: LockLostError }
  | { readonly type: 'renewal-failed'; readonly error: Error }
);

type Listener<T> = Partial<Observer<T>> | ((value: T) => void) | null;

/** rxjs rethrows a listener's error as an uncaught exception, which would end the process under every holder. */
class GuardedObservable<T> extends Observable<T> {
  constructor(private readonly report: (error: unknown) => void) {
    super();
  }

  override lift<R>(operator?: Operator<T, R>): Observable<R> {
    return Object.assign(new GuardedObservable<R>(this.report), { source: this, operator });
  }

  override subscribe(listener?: Listener<T>, error?: Listener<unknown>, complete?: (() => void) | null): Subscription {
    if (listener instanceof Subscriber) return super.subscribe(listener);
    const observer = (
      listener && typeof listener === 'object' ? listener : { next: listener, error, complete }
    ) as Partial<Observer<T>>;
    return super.subscribe({
      next: (value) => this.guard(() => observer.next?.(value)),
      error: (cause) => this.guard(() => (observer.error ? observer.error(cause) : this.report(cause))),
      complete: () => this.guard(() => observer.complete?.()),
    });
  }

  private guard(listener: () => unknown): void {
    new Promise((resolve) => resolve(listener())).catch(this.report);
  }
}

export class LockEvents {
  readonly stream: Observable<LockEvent>;
  private readonly subject = new Subject<LockEvent>();

  constructor(logger: LockLogger) {
    const report = (error: unknown): void => logger.error(`A listener of events$ failed: ${String(error)}`);
    this.stream = Object.assign(new GuardedObservable<LockEvent>(report), { source: this.subject });
  }

  /** Callers check this first, so that no event is built for nobody. */
  get observed(): boolean {
    return this.subject.observed;
  }

  /** The caller's async context, in which its events are emitted so that a tracer finds their parent. */
  capture(): AsyncResource | undefined {
    return this.observed ? new AsyncResource('LockEvent') : undefined;
  }

  emit(event: LockEvent, context?: AsyncResource): void {
    if (context) context.runInAsyncScope(() => this.subject.next(event));
    else this.subject.next(event);
  }

  /** One job later: no listener runs inside a queue, and an `acquired` follows the `released` that made way for it. */
  emitSoon(event: LockEvent, context?: AsyncResource): void {
    void Promise.resolve().then(() => this.emit(event, context));
  }

  close(): void {
    this.subject.complete();
  }
}
