import { AsyncResource } from 'node:async_hooks';
import { isObservable, Observable } from 'rxjs';
import type { Handle } from '../core/manager/handle.js';
import { runLocked } from '../core/manager/run-locked.js';
import type { LockedCall } from './locked-call.js';
import { Relay } from './locked-stream.js';

const TOO_LATE =
  'was released before this subscription: the Observable of an async @Locked method serves one subscriber, who must ' +
  'come within wait. Call the method again, as in defer(() => method()), or make it return the Observable directly';

/**
 * Calls `invoke` under the lock, and settles after the release. If it gives an Observable, the caller gets that while
 * the lock is still held, so that the method and its stream are one critical section.
 */
export function lockPromise(call: LockedCall, invoke: () => unknown): Promise<unknown> {
  return call.run((lock) =>
    Promise.resolve(invoke()).then((value) => (isObservable(value) && !lock.loss() ? keepFor(value, lock) : value)),
  );
}

/** Keeps the lock for the stream's first subscriber. Taking it again for a later one would hide the gap. */
function keepFor(source: Observable<unknown>, lock: Handle): Observable<unknown> {
  const method = new AsyncResource('LockedMethod');
  const claim = lock.keepPastWork();
  return new Observable((subscriber) => {
    if (!claim()) return subscriber.error(lock.error(TOO_LATE));
    const relay = new Relay(subscriber);
    relay.endAfter(method.runInAsyncScope(() => runLocked(lock, () => relay.run(lock, () => source))));
  });
}
