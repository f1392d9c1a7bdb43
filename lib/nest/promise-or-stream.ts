import { Logger } from '@nestjs/common';
import { defer, from, mergeMap, type Observable } from 'rxjs';
import { toStream } from './locked-stream.js';

/**
 * The result of a call that must return before anyone knows whether the method gives a promise or an Observable.
 * It can be awaited or subscribed to. The first subscription is served by `started`, and later ones by `again`.
 */
export function promiseOrStream(started: Promise<unknown>, again: Observable<unknown>): unknown {
  let used = false;
  const use = (): Promise<unknown> => {
    used = true;
    return started;
  };
  // An Observable may be subscribed to late or never, so a failure must not end the process as an unhandled rejection.
  started.catch((error: unknown) => {
    if (!used) new Logger('Locked').error(error);
  });

  const stream = defer(() => (used ? again : from(use()).pipe(mergeMap(toStream))));
  return Object.assign(stream, {
    // oxlint-disable-next-line unicorn/no-thenable -- being awaitable is the purpose
    then: (onValue, onError) => use().then(onValue, onError),
    catch: (onError) => use().catch(onError),
    finally: (onEnd) => use().finally(onEnd),
  } satisfies Pick<Promise<unknown>, 'then' | 'catch' | 'finally'>);
}
