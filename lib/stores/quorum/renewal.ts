import { now } from '../../core/runtime/clock.js';
import type { Claim, LeaseAnswer } from '../../core/store/lock-store.js';
import type { RedisConnection } from '../redis/redis-connection.js';
import type { Placement } from './placement.js';
import { Tally } from './tally.js';

/**
 * Renews on every node, and writes the claim's token to them. As long as one node still knows the hold, it is also
 * asserted on those that do not, so that a lock won on a bare majority survives the death of one of those nodes.
 * The `issuer` has just granted this very token and lease, and is not asked.
 */
export function renewOnAll(
  nodes: readonly RedisConnection[],
  placement: Placement,
  claim: Claim,
  ms: number,
  done: (answer: LeaseAnswer) => void,
  issuer?: { readonly index: number; readonly until: number },
): void {
  const tally = new Tally<LeaseAnswer>(nodes.length, done);
  const until = now() + ms;
  let unaware = 0;
  let asserted: Set<number> | undefined;

  const receive = (index: number, answer: LeaseAnswer): void => {
    placement.note(index, answer, until);
    if (!tally.record(index, answer)) return;
    if (answer.status === 'revoked') return tally.settle(answer);
    if (answer.status === 'gone' && !asserted?.has(index) && ++unaware >= tally.majority) return tally.settle(answer);
    // A node that has lost its data since it answered does not count.
    if (tally.carries('ok') && placement.count(issuer?.until ?? until) >= tally.majority) return tally.settle({ status: 'ok' });
    for (const [other, node] of unaware > 0 && tally.count('ok') > 0 && !placement.released ? nodes.entries() : []) {
      if (tally.answers[other]?.status !== 'gone' || asserted?.has(other)) continue;
      (asserted ??= new Set()).add(other);
      tally.answers[other] = undefined;
      node.assert(claim, ms, (next) => receive(other, next));
    }
    if (tally.count(undefined) === 0) tally.fail();
  };
  nodes.forEach((node, index) => {
    if (index === issuer?.index) tally.answers[index] = { status: 'ok' };
    else node.renew(claim, ms, (answer) => receive(index, answer));
  });
}
