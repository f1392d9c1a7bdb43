import { LockUsageError } from '../api/errors.js';
import { now } from '../runtime/clock.js';
import { REQUEST_TTL, type Claim, type LeaseAnswer } from '../store/lock-store.js';
import type { Runtime } from '../runtime/runtime.js';

const RETRY = 100;
const LONGEST_RETRY = 1000;

export interface EndedClaim extends Claim {
  /** By then the store has forgotten the claim by itself. */
  readonly expiresAt: number;
  /** The key stays taken until then. */
  readonly keepUntil: number;
  /** Until then, a request that was never answered could still arrive and take the key for nobody. */
  readonly strayUntil: number;
}

/** Whether the store will never allow the request, as when its ACL denies the key. */
export function isDenied(answer: LeaseAnswer): boolean {
  return answer.status === 'failed' && answer.error instanceof LockUsageError;
}

/** Tells the store that a claim has ended. `done` gets the first answer, and any repeats run in the background. */
export function release(
  runtime: Runtime,
  claim: EndedClaim,
  time: number,
  done?: (answer: LeaseAnswer) => void,
  backoff = RETRY,
): void {
  runtime.workStarted();
  runtime.connection.release(claim, Math.max(Math.ceil(claim.keepUntil - time), 0), (answer) => {
    done?.(answer);
    if (answer.status === 'failed') {
      const worthRepeating = !isDenied(answer) && time < claim.expiresAt + REQUEST_TTL;
      if (worthRepeating) repeat(runtime, claim, now() + backoff, Math.min(2 * backoff, LONGEST_RETRY));
    } else if (time < claim.strayUntil) repeat(runtime, claim, Math.min(now() + 5 * RETRY, claim.strayUntil), RETRY);
    runtime.workEnded();
  });
}

function repeat(runtime: Runtime, claim: EndedClaim, dueAt: number, backoff: number): void {
  const onTimer = (time: number): void => release(runtime, claim, time, undefined, backoff);
  runtime.backgroundTimers.set({ dueAt, heapIndex: -1, onTimer }, dueAt);
}
