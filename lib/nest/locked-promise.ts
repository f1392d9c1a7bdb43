import { isObservable, Observable, type Subscriber } from 'rxjs';
import type { LockedCall } from './locked-call.js';
import { endAfter, lockStream, relay } from './locked-stream.js';

/** How long a hold waits for the subscriber of an Observable that a promise delivers. Nest subscribes at once. */
const HAND_OVER_MS = 25;

/**
 * Calls `invoke` under the lock, and settles after the release. If it gives an Observable, the caller gets that while
 * the lock is still held, so that the method and its stream are one critical section.
 */
export function lockPromise(call: LockedCall, invoke: () => unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const hold: Promise<unknown> = call.run((lock) =>
      Promise.resolve(invoke()).then((value) => {
        if (!isObservable(value)) return value;
        const { stream, first } = offer(lockStream(call, () => value));
        resolve(stream);
        return first.then((subscriber) => {
          if (!subscriber) return undefined;
          endAfter(hold, subscriber);
          return relay(value, subscriber, lock);
        });
      }),
    );
    hold.then(resolve, reject);
  });
}

/** A stream that gives its first subscriber to `first`, if that one comes in time. `later` serves every other. */
function offer(later: Observable<unknown>): {
  stream: Observable<unknown>;
  first: Promise<Subscriber<unknown> | void>;
} {
  let claim: ((subscriber?: Subscriber<unknown>) => void) | undefined;
  const first = new Promise<Subscriber<unknown> | void>((resolve) => {
    const timer = setTimeout(() => claim?.(), HAND_OVER_MS);
    claim = (subscriber) => {
      claim = undefined;
      clearTimeout(timer);
      resolve(subscriber);
    };
  });
  return { first, stream: new Observable((subscriber) => (claim ? claim(subscriber) : later.subscribe(subscriber))) };
}
