import { now } from '../../core/runtime/clock.js';
import type { Claim, TakeOverAnswer } from '../../core/store/lock-store.js';
import type { RedisConnection } from '../redis/redis-connection.js';
import type { Placement } from './placement.js';
import { renewOnAll } from './renewal.js';
import { Tally } from './tally.js';

/**
 * Takes over a lock in transit on a majority. Two who asked all nodes at once could each win a part. So each asks one
 * node after the other until it wins one, and stops where it meets a rival.
 */
export function takeOverOnAll(
  nodes: readonly RedisConnection[],
  placement: Placement,
  claim: Claim,
  ticket: string,
  ms: number,
  done: (answer: TakeOverAnswer) => void,
): void {
  const until = now() + ms;
  const tally = new Tally<TakeOverAnswer>(nodes.length, (outcome) => {
    if (outcome.status !== 'granted') return done(outcome);
    const issuer = { index: tally.answers.indexOf(outcome), until };
    renewOnAll(nodes, placement, { ...claim, token: outcome.token }, ms, (stored) => {
      done(stored.status === 'ok' ? outcome : stored.status === 'failed' ? stored : { status: 'gone' });
    }, issuer);
  });
  let asked = 0;
  const ask = (): void => {
    const index = asked++;
    nodes[index]!.takeOver(claim, ticket, ms, (answer) => {
      placement.note(index, answer, until);
      if (!tally.record(index, answer)) return;
      const won = tally.count('granted') > 0;
      if (tally.carries('granted')) return tally.settle(tally.highest());
      if ((answer.status === 'overtaken' && !won) || tally.carries('gone', 'overtaken')) return tally.settle({ status: 'gone' });
      if (tally.count(undefined) === 0) return tally.count('failed') > 0 ? tally.fail() : tally.settle({ status: 'gone' });
      for (let more = won ? nodes.length - asked : 1; more > 0; more--) ask();
    });
  };
  ask();
}
