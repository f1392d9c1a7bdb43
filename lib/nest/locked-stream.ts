import { fromEvent, isObservable, merge, Observable, of, type Subscriber, takeUntil } from 'rxjs';
import type { LockHandle } from '../core/lock-handle.js';
import type { LockedCall } from './locked-call.js';

/** How long a hold waits for the subscriber of an Observable that a promise delivers. Nest subscribes at once. */
const HAND_OVER_MS = 25;

/** A cold Observable: each subscription takes the lock, calls `open`, and holds on until the stream ends. */
export function lockStream(call: LockedCall, open: () => unknown): Observable<unknown> {
  return new Observable((subscriber) => {
    const waiting = new AbortController();
    const work = async (lock: LockHandle): Promise<true> => subscriber.closed || relay(await open(), subscriber, lock);
    endAfter(call.run(work, waiting.signal), subscriber);
    return () => waiting.abort();
  });
}

/**
 * Keeps the current hold for the first subscriber of `source`, so that a method and the stream that it resolves to are
 * one critical section. Any other subscription locks anew. To be called inside the hold, which it re-enters.
 */
export function handOver(call: LockedCall, source: Observable<unknown>): Observable<unknown> {
  let claim: ((subscriber?: Subscriber<unknown>) => void) | undefined;
  const claimed = new Promise<Subscriber<unknown> | undefined>((resolve) => {
    const timer = setTimeout(() => claim?.(), HAND_OVER_MS);
    claim = (subscriber) => {
      claim = undefined;
      clearTimeout(timer);
      resolve(subscriber);
    };
  });
  const hold = call.run(async (lock) => {
    const subscriber = await claimed;
    return subscriber && relay(source, subscriber, lock);
  });
  // With no subscriber, the hold guarded nothing and its failure concerns nobody.
  hold.catch(() => {});

  return new Observable((subscriber) => {
    if (!claim) return lockStream(call, () => source).subscribe(subscriber);
    claim(subscriber);
    return endAfter(hold, subscriber);
  });
}

export function toStream(result: unknown): Observable<unknown> {
  return isObservable(result) ? result : of(result);
}

/** Passes values on until the stream ends, the subscriber leaves or the lock is lost. The end is left to `endAfter`. */
function relay(result: unknown, subscriber: Subscriber<unknown>, lock: LockHandle): Promise<true> {
  return new Promise((resolve, reject) => {
    lock.assertHeld();
    const lost = fromEvent(lock.signal, 'abort');
    const left = new Observable((notifier) => subscriber.add(() => notifier.next(true)));
    // On a loss the stream just stops: withLock then rejects with the LockLostError.
    toStream(result)
      .pipe(takeUntil(merge(lost, left)))
      .subscribe({ next: (value) => subscriber.next(value), error: reject, complete: () => resolve(true) });
  });
}

/** Ends the stream only after the release, so that whatever follows it finds the lock free. */
function endAfter(hold: Promise<true | undefined>, subscriber: Subscriber<unknown>): void {
  hold.then(
    (ran) => {
      // A skipped call gives `undefined`, as a promise does. Nest would fail a route whose stream is empty.
      if (!ran) subscriber.next(undefined);
      subscriber.complete();
    },
    (error: unknown) => subscriber.error(error),
  );
}
