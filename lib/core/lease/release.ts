import { now } from '../runtime/clock.js';
import { REQUEST_TTL, type Claim, type LeaseAnswer } from '../store/lock-store.js';
import type { Runtime } from '../runtime/runtime.js';

const RETRY = 100;

export interface EndedClaim extends Claim {
  /** By then the store has forgotten the claim by itself. */
  readonly expiresAt: number;
  /** The key stays taken until then. */
  readonly keepUntil: number;
  /** Until then, a bid that was never answered could still arrive and take the key for nobody. */
  readonly strayUntil: number;
}

/** Tells the store that a claim has ended. `done` gets the first answer, and any repeats run in the background. */
export function release(runtime: Runtime, claim: EndedClaim, time: number, done?: (answer: LeaseAnswer) => void): void {
  runtime.workStarted();
  runtime.connection.release(claim, Math.max(Math.ceil(claim.keepUntil - time), 0), (answer) => {
    done?.(answer);
    if (answer.status === 'failed' && time < claim.expiresAt + REQUEST_TTL) repeat(runtime, claim, now() + RETRY);
    else if (time < claim.strayUntil) repeat(runtime, claim, Math.min(now() + 5 * RETRY, claim.strayUntil));
    runtime.workEnded();
  });
}

function repeat(runtime: Runtime, claim: EndedClaim, dueAt: number): void {
  runtime.chores.set({ dueAt, heapIndex: -1, onTimer: (time) => release(runtime, claim, time) }, dueAt);
}
