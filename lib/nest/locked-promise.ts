import { isObservable, Observable, type Subscriber } from 'rxjs';
import type { LockedCall } from './locked-call.js';
import { endAfter, lockStream, relay } from './locked-stream.js';

/** How long a hold waits for the subscriber of an Observable that a promise delivers. Nest subscribes at once. */
const HAND_OVER_MS = 25;

type LockPromise = (call: LockedCall, invoke: () => unknown) => Promise<unknown>;

/**
 * Makes the function that runs one method's calls under the lock. Being ready to hand the hold over costs two promises
 * a call, so a method that has only ever given plain values goes without them.
 */
export function promiseLocker(): LockPromise {
  let isPlain: boolean | undefined;
  const note = (value: unknown): unknown => {
    isPlain = isPlain !== false && !isObservable(value);
    return value;
  };
  return (call, invoke) => {
    if (!isPlain) return lockAndHandOver(call, () => Promise.resolve(invoke()).then(note));
    // Should it give an Observable after all, a nested hold keeps the lock for the stream.
    const keep = (value: unknown): unknown => (isObservable(value) ? lockAndHandOver(call, () => note(value)) : value);
    return call.run(() => Promise.resolve(invoke()).then(keep));
  };
}

/**
 * Calls `invoke` under the lock, and settles after the release. If it gives an Observable, the caller gets that while
 * the lock is still held, so that the method and its stream are one critical section.
 */
function lockAndHandOver(call: LockedCall, invoke: () => unknown): Promise<unknown> {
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
