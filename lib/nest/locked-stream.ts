import { fromEvent, isObservable, merge, Observable, of, type Subscriber, takeUntil } from 'rxjs';
import type { LockHandle } from '../core/api/lock-handle.js';
import type { LockedCall } from './locked-call.js';

/** A cold Observable: each subscription takes the lock, calls `open`, and holds on until the stream ends. */
export function lockStream(call: LockedCall, open: () => unknown): Observable<unknown> {
  return new Observable((subscriber) => {
    const waiting = new AbortController();
    const work = async (lock: LockHandle): Promise<true> => subscriber.closed || relay(await open(), subscriber, lock);
    endAfter(call.run(work, waiting.signal), subscriber);
    return () => waiting.abort();
  });
}

export function toStream(result: unknown): Observable<unknown> {
  return isObservable(result) ? result : of(result);
}

/** Passes values on until the stream ends, the subscriber leaves or the lock is lost. The end is left to `endAfter`. */
export function relay(result: unknown, subscriber: Subscriber<unknown>, lock: LockHandle): Promise<true> {
  return new Promise((resolve, reject) => {
    const { signal } = lock;
    signal.throwIfAborted();
    const left = new Observable((notifier) => subscriber.add(() => notifier.next(true)));
    toStream(result)
      .pipe(takeUntil(merge(left, fromEvent(signal, 'abort'))))
      .subscribe({
        next: (value) => subscriber.next(value),
        error: reject,
        complete: () => (signal.aborted ? reject(signal.reason) : resolve(true)),
      });
  });
}

/** Ends the stream only after the release, so that whatever follows it finds the lock free. */
export function endAfter(hold: Promise<unknown>, subscriber: Subscriber<unknown>): void {
  hold.then(
    (ran) => {
      // A skipped call gives `undefined`, as a promise does. Nest would fail a route whose stream is empty.
      if (!ran) subscriber.next(undefined);
      subscriber.complete();
    },
    (error: unknown) => subscriber.error(error),
  );
}
