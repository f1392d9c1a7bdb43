import { now } from '../../core/runtime/clock.js';
import type { AcquireAnswer, AcquireRequest, Busy, LeaseAnswer } from '../../core/store/lock-store.js';
import { CLOSE_CLOCKS, STRAGGLER_TIME } from '../../core/store/timing.js';
import type { RedisConnection } from '../redis/redis-connection.js';
import type { Placement } from './placement.js';
import { renewOnAll } from './renewal.js';
import { Tally } from './tally.js';

/** A slow node is waited for again after this many times the longest wait for it. */
const LAG_MEMORY = 4;

/** What ballots have learnt of the slowest node. */
export interface Pace {
  /** Until then a second round trip is expected to be quicker than that node's answer. */
  lagsUntil: number;
}

/**
 * One attempt on every node. A bid that loses keeps a place in each node's queue, ranked by when it was first made,
 * so after a split vote all nodes prefer the same bid.
 *
 * A bid that wins takes the largest of the nodes' tokens. Any later majority includes one of those nodes, and must draw
 * a larger token there. The release tells the node the token. If none comes, the node's clock passes the token before
 * the lease ends, provided that its own token was read from that clock and close to the largest. Otherwise, or if a
 * node has not answered and may show another token, the token is used only once a majority has stored it.
 */
export function holdBallot(
  nodes: readonly RedisConnection[],
  placement: Placement,
  pace: Pace,
  bid: AcquireRequest,
  done: (answer: AcquireAnswer) => void,
): void {
  const rank = Math.floor(bid.since * 1000);
  const until = bid.sentAt + bid.leaseMs;
  let lost = false;
  const handBack = (answer: AcquireAnswer | undefined, index: number): void => {
    if (answer?.status === 'granted') nodes[index]!.yield(bid, answer.token, rank);
  };

  const tally = new Tally<AcquireAnswer>(nodes.length, (outcome) => {
    if (outcome.status !== 'granted') {
      lost = true;
      tally.answers.forEach(handBack);
      return done(outcome);
    }
    const least = outcome.token - CLOSE_CLOCKS * 1000;
    const isClose = (answer: AcquireAnswer | undefined): boolean => answer !== undefined && (answer.status !== 'granted' || (!answer.ahead && answer.token > least));
    // A node that has lost its data since it answered does not count.
    if (tally.answers.every(isClose) && placement.count(until) >= tally.majority) return done(outcome);
    const confirm = (stored: LeaseAnswer): void => {
      if (stored.status === 'ok') return done(outcome);
      const error = stored.status === 'failed' ? stored.error : new Error('the grant was gone before it was confirmed');
      done({ status: 'failed', error, sent: true });
    };
    const claim = { key: bid.key, id: bid.id, kind: bid.kind, permits: 1, label: bid.label, ttl: bid.ttl, token: outcome.token };
    renewOnAll(nodes, placement, claim, bid.leaseMs, confirm, { index: tally.answers.indexOf(outcome), until });
  });

  const win = (): void => {
    const time = now();
    if (tally.count(undefined) === 0 || time < pace.lagsUntil) return tally.settle(tally.highest());
    tally.settleSoon(Math.min(2 * (time - bid.sentAt) + 1, STRAGGLER_TIME), () => {
      pace.lagsUntil = now() + STRAGGLER_TIME * LAG_MEMORY;
      return tally.highest();
    });
  };

  const receive = (index: number, answer: AcquireAnswer): void => {
    placement.touch(index, answer);
    if (lost) return handBack(answer, index);
    if (!tally.open) return;
    placement.note(index, answer, until);
    if (!tally.record(index, answer)) return;
    if (tally.carries('granted')) win();
    else if (!tally.carries('granted', 'busy')) return tally.count(undefined) === 0 ? tally.fail() : undefined;
    else if (tally.carries('granted', 'pending')) tally.settleSoon(STRAGGLER_TIME, () => busyAnswer(tally));
    else tally.settle(busyAnswer(tally));
  };
  placement.until.fill(0);
  nodes.forEach((node, index) => node.bid(bid, rank, (answer) => receive(index, answer)));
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
    cooling: answers.filter(({ cooling }) => cooling).length >= tally.majority,
    expiresIn,
  };
}
