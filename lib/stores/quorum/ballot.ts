import { clearTimeout, setTimeout } from 'node:timers';
import type { AcquireRequest, AcquireAnswer, Busy, Claim, LeaseAnswer } from '../../core/store/lock-store.js';
import type { RedisConnection } from '../redis/redis-connection.js';
import { renewOnAll } from './renewal.js';
import { STRAGGLER_TIME, Tally } from './tally.js';

/**
 * One attempt on every node. A bid that loses keeps a place in each node's queue, ranked by when it was first made,
 * so after a split vote all nodes prefer the same bid.
 *
 * A bid that wins takes the largest of the nodes' tokens, and uses it only once a majority has stored it. Any later
 * majority includes one of those nodes, and so draws a larger token.
 */
export function holdBallot(nodes: readonly RedisConnection[], bid: AcquireRequest, done: (answer: AcquireAnswer) => void): void {
  const rank = Math.floor(bid.since * 1000);
  const claimWith = (token: number): Claim => ({ key: bid.key, id: bid.id, kind: bid.kind, ttl: bid.ttl, token });
  const handBack = (answer: AcquireAnswer | undefined, index: number): void => {
    if (answer?.status === 'granted') nodes[index]!.yield(claimWith(answer.token), rank);
  };
  let lost = false;
  let timer: NodeJS.Timeout | undefined;

  const tally = new Tally<AcquireAnswer>(nodes.length, (outcome) => {
    clearTimeout(timer);
    if (outcome.status !== 'granted') {
      lost = true;
      tally.answers.forEach(handBack);
      return done(outcome);
    }
    const confirm = (stored: LeaseAnswer): void => {
      if (stored.status === 'ok') return done(outcome);
      const error = stored.status === 'failed' ? stored.error : new Error('the grant was gone before it was confirmed');
      done({ status: 'failed', error, sent: true });
    };
    const issuer = tally.answers.indexOf(outcome);
    renewOnAll(nodes, claimWith(outcome.token), Math.max(bid.ttl, bid.minHold), confirm, issuer);
  });

  const receive = (index: number, answer: AcquireAnswer): void => {
    if (!tally.open) return lost ? handBack(answer, index) : undefined;
    tally.answers[index] = answer;
    const { majority, size } = tally;
    const granted = tally.count('granted');
    const busy = tally.count('busy');
    if (granted >= majority) {
      tally.settle(tally.all('granted').reduce((best, one) => (one.token > best.token ? one : best)));
    } else if (tally.count('failed') > size - majority) tally.settle(tally.failure());
    else if (granted + busy < majority) {
      if (tally.count(undefined) === 0) tally.settle(tally.failure());
    } else if (granted + tally.count(undefined) < majority) tally.settle(busyAnswer(tally));
    else timer ??= setTimeout(() => tally.settle(busyAnswer(tally)), STRAGGLER_TIME);
  };
  nodes.forEach((node, index) => node.acquire(bid, (answer) => receive(index, answer), rank));
}

/** Names a holder only if a majority does. Otherwise the vote may merely have been split. */
function busyAnswer(tally: Tally<AcquireAnswer>): Busy {
  const answers = tally.all('busy');
  const agreed = answers.find((one) => answers.filter(({ holder }) => holder === one.holder).length >= tally.majority);
  const expiresIn = Math.max(...answers.map((answer) => answer.expiresIn));
  return {
    ...(agreed ?? answers.find(({ foreign }) => foreign)),
    status: 'busy',
    holder: agreed?.holder ?? '',
    expiresIn,
  };
}
