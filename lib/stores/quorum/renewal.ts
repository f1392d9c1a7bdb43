import type { Claim, LeaseAnswer } from '../../core/store/lock-store.js';
import type { RedisConnection } from '../redis/redis-connection.js';
import { Tally } from './tally.js';

/** An assertion that followed a claim's release would take the key for nobody. */
export const released = new WeakSet<Claim>();

/**
 * Renews on every node, and writes the claim's token to them. As long as one node still knows the hold, it is also
 * asserted on those that do not, so that a lock won on a bare majority survives the death of one of those nodes.
 * The node at `upToDate` has just granted this very token and lease, and is not asked.
 */
export function renewOnAll(
  nodes: readonly RedisConnection[],
  claim: Claim,
  ms: number,
  done: (answer: LeaseAnswer) => void,
  upToDate = -1,
): void {
  const tally = new Tally<LeaseAnswer>(nodes.length, done);
  let unaware = 0;
  let asserted: Set<number> | undefined;

  const receive = (index: number, answer: LeaseAnswer): void => {
    if (!tally.open) return;
    tally.answers[index] = answer;
    if (answer.status === 'revoked') return tally.settle(answer);
    if (answer.status === 'gone' && !asserted?.has(index) && ++unaware >= tally.majority) return tally.settle(answer);
    const renewed = tally.count('ok');
    if (renewed >= tally.majority) return tally.settle({ status: 'ok' });
    for (const [other, node] of renewed > 0 && unaware > 0 && !released.has(claim) ? nodes.entries() : []) {
      if (tally.answers[other]?.status !== 'gone' || asserted?.has(other)) continue;
      (asserted ??= new Set()).add(other);
      tally.answers[other] = undefined;
      node.assert(claim, ms, (next) => receive(other, next));
    }
    if (tally.count(undefined) === 0 || tally.count('failed') > tally.size - tally.majority)
      tally.settle(tally.failure());
  };
  nodes.forEach((node, index) => {
    if (index === upToDate) tally.answers[index] = { status: 'ok' };
    else node.renew(claim, ms, (answer) => receive(index, answer));
  });
}
