import type { LockRuntime } from '../instance/lock-runtime.js';
import type { List } from '../runtime/list.js';
import { PendingClaim, type PendingClaimOwner } from './pending-claim.js';

/** What the callers of one key need from the store's queue. */
export interface ClaimDemand extends PendingClaimOwner {
  /** Whether callers are expected back within this tick, so that no place is given up yet. */
  readonly expectsCallers: boolean;
  /** How many of the callers could enter next. */
  claimsWanted(): number;
  /** Whether this process has had a turn since the claim was made. */
  hasHadTurn(claim: PendingClaim): boolean;
}

/** Keeps one claim for each caller who could enter next. One with a request out stays until it is answered. */
export function matchClaims(runtime: LockRuntime, demand: ClaimDemand, claims: List<PendingClaim>, time: number): void {
  let missing = claims.size > 0 ? reviewClaims(demand, claims, time) : demand.claimsWanted();
  for (; missing > 0; missing--) {
    const { kind, permits } = demand.nextOptions!;
    const claim = new PendingClaim(runtime, demand, kind, permits, time);
    claims.push(claim);
    claim.attempt(time);
  }
}

/** Cancels the claims that nobody wants, and says how many more are wanted. */
function reviewClaims(demand: ClaimDemand, claims: List<PendingClaim>, time: number): number {
  const options = demand.nextOptions;
  let missing = claims.find((claim) => claim.inFlight && !claim.serves(options)) ? 0 : demand.claimsWanted();
  for (const claim of claims.toArray()) {
    const served = !claim.inFlight && demand.hasHadTurn(claim);
    const wanted = !served && claim.serves(options) && missing-- > 0;
    if (claim.inFlight || (demand.expectsCallers && !wanted && !served)) continue;
    if (wanted) claim.scheduleAttempt(time);
    else {
      claims.remove(claim);
      claim.cancel(time);
    }
  }
  return missing;
}
