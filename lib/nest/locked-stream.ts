import { AsyncResource } from 'node:async_hooks';
import { fromEvent, isObservable, Observable, of, type Subscriber, takeUntil } from 'rxjs';
import { checkOptions } from '../core/api/lock-options.js';
import type { Handle } from '../core/manager/handle.js';
import { unwatchAbort, watchAbort } from '../core/queue/abort-watch.js';
import type { LockedCall } from './locked-call.js';

/** A cold Observable: each subscription takes the lock, calls `open`, and holds on until the stream ends. */
export function lockStream(call: LockedCall, open: () => unknown): Observable<unknown> {
  return new Observable((subscriber) => {
    const relay = new Relay(subscriber);
    const waiting = new AbortController();
    const { signal } = call.options;
    if (signal) follow(signal, waiting, subscriber);
    relay.endAfter(call.run((lock) => relay.run(lock, open), waiting.signal));
    return () => waiting.abort();
  });
}

/** Aborts the wait when the caller's signal aborts, for as long as the subscription lasts. */
function follow(signal: AbortSignal, waiting: AbortController, subscriber: Subscriber<unknown>): void {
  checkOptions({ signal });
  if (signal.aborted) return waiting.abort(signal.reason);
  watchAbort(signal, waiting);
  subscriber.add(() => unwatchAbort(signal, waiting));
}

export function toStream(result: unknown): Observable<unknown> {
  return isObservable(result) ? result : of(result);
}

/** Carries a stream out of its hold. Made at the subscription, in whose async context the subscriber then runs. */
export class Relay {
  private readonly context = new AsyncResource('LockedStream');
  private ran = false;

  constructor(private readonly subscriber: Subscriber<unknown>) {}

  /** Passes values on until the stream ends, the subscriber leaves or the lock is lost. The end is for `endAfter`. */
  async run(lock: Handle, open: () => unknown): Promise<void> {
    const { subscriber } = this;
    this.ran = true;
    // Work that the stream has started may go on, so it is told before the lock is freed.
    const onLeave = (): void => lock.dismiss('is being released: its subscriber has unsubscribed');
    subscriber.add(onLeave);
    try {
      if (!subscriber.closed) await this.forward(toStream(await open()), lock.signal);
    } finally {
      subscriber.remove(onLeave);
    }
  }

  /** Ends the stream only after the release, so that whatever follows it finds the lock free. */
  endAfter(hold: Promise<unknown>): void {
    const { subscriber } = this;
    hold.then(
      // A skipped call emits `undefined`, as a promise gives it. Nest would fail a route whose stream is empty.
      (standIn) => (this.ran ? subscriber.complete() : toStream(standIn).subscribe(subscriber)),
      (error: unknown) => subscriber.error(error),
    );
  }

  private forward(source: Observable<unknown>, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      source.pipe(takeUntil(fromEvent(signal, 'abort'))).subscribe({
        next: (value) => this.context.runInAsyncScope(() => this.subscriber.next(value)),
        error: reject,
        complete: () => (signal.aborted ? reject(signal.reason) : resolve()),
      });
    });
  }
}
