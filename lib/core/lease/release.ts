import { LockUsageError } from '../api/errors.js';
import { quote } from '../api/quote.js';
import type { LockRuntime } from '../instance/lock-runtime.js';
import type { Claim, Failure, LeaseAnswer } from '../store/lock-store.js';
import { LONGEST_RETRY, REQUEST_TTL, RETRY, STRAY_RETRY } from '../store/timing.js';

export interface EndedClaim extends Claim {
  /** By then the store has forgotten the claim by itself. */
  readonly expiresAt: number;
  /** The key stays taken until then. */
  readonly keepUntil: number;
  /** Until then, a request that was never answered could still arrive and take the key for nobody. */
  readonly strayUntil: number;
}

/** Whether the store will never allow the request, as when its ACL denies the key. */
function isDenied({ error }: Failure): boolean {
  return error instanceof LockUsageError;
}

export function warnOfFailure({ logger }: LockRuntime, key: string, failure: Failure): void {
  const next = isDenied(failure) ? '' : ', trying again';
  logger.warn(`Lock ${quote(key)} was not released${next}: ${failure.error.message}`);
}

/** Tells the store that a claim has ended. `done` gets the first answer, and any repeats run in the background. */
export function release(
  runtime: LockRuntime,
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
      if (worthRepeating) repeat(runtime, claim, runtime.clock.now() + backoff, Math.min(2 * backoff, LONGEST_RETRY));
    } else if (time < claim.strayUntil) {
      repeat(runtime, claim, Math.min(runtime.clock.now() + STRAY_RETRY, claim.strayUntil), RETRY);
    }
    runtime.workEnded();
  });
}

function repeat(runtime: LockRuntime, claim: EndedClaim, dueAt: number, backoff: number): void {
  runtime.backgroundTimers.at(dueAt, (time) => release(runtime, claim, time, undefined, backoff));
}
