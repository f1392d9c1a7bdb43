import type { Plan } from './plan.js';
import type { Mutation } from './product.js';
import { arrive, deafen, fault, flush, harm, moveBack, reach, refuse, restart, rewind, take, type Step } from './story.js';

/** A rule of the protocol, the change to the compiled library that switches it off, and a run that then has two holders. */
export interface Rule {
  readonly rule: string;
  readonly seed: number;
  /** Narrows the seed's choices to the faults that the rule is for, or gives their order as a story. */
  readonly focus: Partial<Plan>;
  readonly off: readonly Mutation[];
}

const roster = (name: string, text: string, replacement: string): Mutation => [`stores/roster/${name}.js`, text, replacement];
const redis = (name: string, text: string, replacement: string): Mutation => [`stores/redis/${name}.js`, text, replacement];
const quorum = (name: string, text: string, replacement: string): Mutation => [`stores/quorum/${name}.js`, text, replacement];
const rule = (seed: number, text: string, focus: Partial<Plan>, ...off: Mutation[]): Rule => ({ rule: text, seed, focus, off });

const BASE = { topology: 'url', hidden: false, witness: false, heartbeatTimeout: 2000, ttls: [14_000], keeps: 0.9, strikes: 1, ambushes: 0 } as const;
const FLUSH = { ...BASE, faults: ['flush'], harms: ['cut off'] } as const;
const STALE = { ...FLUSH, faults: ['stale restart'], keeps: 0.3, strikes: 3 } as const;
const MOVE = { ...FLUSH, faults: ['URL moves, old sockets stay'], publishes: false, harms: ['cut off from all but one'] } as const;
const ARRIVAL = { ...FLUSH, witness: true, publishes: false, ambushes: 1, keeps: 0.3, strikes: 2 } as const;
const SPLIT = { ...MOVE, topology: 'cluster', replicas: true, faults: ['primary is cut off from its peers'] } as const;
const DEAD_SHARD = { ...FLUSH, topology: 'cluster', replicas: false, faults: ["dead shard's slots are reassigned"] } as const;
const QUORUM = { ...FLUSH, topology: 'quorum', faults: ['flush', 'flush of all', 'empty restart'], harms: ['cut off from one', 'cut off from all but one'], strikes: 3 } as const;

const story = (plan: Partial<Plan>, ...steps: Step[]): Partial<Plan> => ({ ...BASE, instances: 2, publishes: false, ...plan, story: steps });
const away = (app: number): Step => harm(app, 'cut off', 4000);
const MOVES = fault('URL moves, old sockets stay');
const REASSIGN = fault("dead shard's slots are reassigned");
const LONG = { heartbeatTimeout: 6000 } as const;
const RAISING = { heartbeatTimeout: undefined, ttls: [3000] } as const;
const SHARDS = { topology: 'cluster', replicas: false } as const;
const NODES = { topology: 'quorum' } as const;
const DEPOSED = story({ ...SHARDS, replicas: true, ttls: [1500] }, take(0), harm(0, 'cut off from all but one', 6000), harm(1, 'cut off from one', 6000), fault('primary is cut off from its peers'), reach(1));

const COUNT = 'this.trust.count(Math.min(this.intactAt, confirmedAt), time)';
const NO_HIDDEN_LOSS = roster('membership', "server === '' && (first", 'false && (first');
const NO_ADDITIONS = roster('membership', 'list: this.memory.missingFrom(view, time)', 'list: {}');
const NO_MEMORY = roster('memory', 'Object.entries(remembered)', '[]');
/** A hold on a node that is not trusted would be asked about for ever, and the run would hang before it could fail. */
const NO_ENDLESS_DOUBT = quorum('quorum-connection', 'Promise.race(doubts).then(', 'new Promise(() => {}).then(');

export const RULES: readonly Rule[] = [
  // Noticing a loss.
  rule(12, 'another identity is a loss', { ...STALE, witness: true }, redis('recovery/roster-client', 'replaced: replaced === 1', 'replaced: false'), redis('recovery/roster-client', 'identify: abilities.identifies', 'identify: false'), NO_HIDDEN_LOSS),
  rule(0, 'an epoch that was left is a loss', story({}, MOVES, 4000, take(0), harm(1, 'frozen', 2500), 2450, away(0), moveBack, reach(1)), roster('loss', 'self.left.includes(roster.epoch)', 'false')),
  rule(0, 'a missing heartbeat is a loss', story({ hidden: true, replicas: false }, take(0), 1000, rewind(1100), 900, reach(1)), roster('membership', '            written,\n', 'written: 0,')),
  rule(0, 'a new connection to a hidden server is a loss', story({ hidden: true }, take(0), restart(30), reach(1)), NO_HIDDEN_LOSS),
  rule(0, 'a roll that missed an instance is called again', story(LONG, take(1), away(1), harm(0, 'cut off', 2200), flush(0), arrive, reach(0)), roster('membership', '(this.trusted || strangers)', 'false')),
  rule(8, "another's roll answers a suspicion only if it awaits this instance", story({ ...SHARDS, ...LONG }, take(0), harm(1, 'cut off', 1200), flush(1, 2), 1000, away(0), REASSIGN, reach(1)), roster('loss', 'return serves &&', 'return')),
  rule(0, 'an old open roll on a hidden server is called again', story({ hidden: true }, harm(0, 'cut off', 2600), restart(0), take(1), away(1), restart(1000), reach(0)), roster('loss', '|| isRecent(view, self, sentAt)', '|| true')),
  rule(0, 'an open roll from before the last answer is called again', story({ hidden: true, ...LONG }, harm(1, 'cut off', 600), restart(0), 300, restart(0), reach(0), 700, away(0), restart(800), reach(1)), roster('loss', ', sentAt - enteredAt', '')),
  rule(17, 'a newcomer calls the roll on a shard with new slots', story({ ...SHARDS, ...LONG, instances: 1 }, take(0), harm(0, 'cut off', 1200), REASSIGN, arrive, reach(1)), roster('loss', "self.epoch === '' && !sameSlots", 'false')),
  rule(7, 'slots from a doubtful shard are a loss', DEAD_SHARD, redis('topology/shard', "member.suspect('slots have come", "void ('")),
  rule(6, 'a shard vouches for its slots only if it is intact', story({ ...SHARDS, ...LONG }, take(0), away(0), flush(0), fault('slot moves'), reach(1)), redis('topology/cluster.topology', 'intact && source === reporter', 'source === reporter')),

  // Calling the roll.
  rule(0, 'a roll awaits those who are remembered', FLUSH, NO_MEMORY, NO_ADDITIONS),
  rule(0, 'a roll awaits those who are listed', story({ ...LONG, instances: 1 }, take(0), away(0), restart(100), arrive, reach(1)), roster('memory', 'Object.entries(found)', '[]')),
  rule(0, 'an answer adds those who are remembered', story(LONG, harm(0, 'frozen', 2000), arrive, reach(2), 1950, away(2), harm(1, 'cut off', 500), restart(Infinity), reach(0)), NO_ADDITIONS),
  rule(1, 'a newcomer that finds no roster waits', { ...ARRIVAL, ambushes: 0 }, roster('memory', ': timing_js_1.NEWCOMER_WAIT', ': 0')),
  rule(0, 'an old list waits for strangers', story({ ...LONG, instances: 1 }, harm(0, 'frozen', 2000), arrive, reach(1), 1990, harm(1, 'cut off', 150), restart(Infinity), reach(0)), roster('memory', ': timing_js_1.STRANGER_WAIT', ': 0')),
  rule(51, 'a wait for strangers outlasts a second loss', { ...ARRIVAL, ambushes: 0, faults: ['host dies with no reset', 'whole restart'], strikes: 4 }, roster('memory', 'Math.max(unfinished,', 'Math.max(0,')),
  rule(6, 'an heir awaits the instances of the old shard', story({ ...SHARDS, ...LONG, instances: 1 }, arrive, harm(1, 'cut off from all but one', 4000), take(1), away(1), REASSIGN, reach(0)), roster('member', 'state.memory.inherit(from.memory, time);', '')),
  rule(0, 'holds are put back before the answer', FLUSH, redis('primary', 'this.context.holds.assert(this, done)', 'process.nextTick(done, true)')),
  rule(0, 'an assertion that failed is repeated', story({}, take(0), refuse('locks', 1000), flush(0), 1100, reach(1)), roster('member', 'complete && this.entered', 'this.entered')),
  rule(15, "a roll asserts the other shards' holds too", story({ ...SHARDS, ...LONG }, take(0), fault('slot moves'), 100, restart(Infinity, 1), restart(Infinity, 2), 100, reach(1)), redis('recovery/holds', 'route instanceof Error || route.problem()', 'true')),
  rule(0, 'nothing is granted while the roll is open', FLUSH, roster('member', 'this.answered && !state.roster.open', 'this.answered')),
  rule(1, 'an absentee is awaited for its whole timeout', FLUSH, roster('upkeep', 'list[name].wait <=', 'list[name].wait / 2 <=')),
  rule(0, "an absentee's wait starts once the primary is confirmed", story({}, take(0), MOVES, harm(1, 'cut off from one', 5000, 1), 1200, flush(0), 3750, away(0), flush(1), reach(1)), roster('membership', 'this.host.authority.confirmedAt >= this.enteredAt', 'true')),
  rule(0, 'only the silent are pruned', story(LONG, take(0), away(0), 2500, flush(0), reach(1)), roster('upkeep', 'now - beat.at <= beat.timeout', 'now - beat.at <= beat.timeout / 8')),
  rule(0, 'only a confirmed primary prunes', story({}, take(0), MOVES, harm(1, 'cut off from one', 6000, 1), 5950, away(0), flush(1), reach(1)), roster('upkeep', 'sinceConfirmed >= beat.timeout', 'false')),

  // Trust.
  rule(1, 'holders are told when trust lapses', FLUSH, roster('membership', 'this.host.loseHolds();', '')),
  rule(1, 'a thawed holder is in doubt', { ...FLUSH, harms: ['frozen'] }, redis('redis-connection', 'time < this.trustedUntil', 'true')),
  rule(21, 'doubt ends in a loss if the epoch has changed', { ...FLUSH, harms: ['frozen'], keeps: 0.6 }, roster('membership', 'if (!this.trusted)\n', 'if (false)\n'), roster('membership', 'this.memory.epoch !== this.epoch && !this.trusted', 'false')),
  rule(1, 'a heartbeat counts only once the primary is confirmed', DEPOSED, roster('membership', COUNT, 'this.trust.count(this.intactAt, time)')),
  rule(0, 'a confirmation counts only with a heartbeat', { ...FLUSH, topology: 'sentinel', harms: ['cut off from one'], strikes: 2 }, roster('membership', COUNT, 'this.trust.count(confirmedAt, time)')),
  rule(1, 'an arrival counts only once it is known', ARRIVAL, roster('membership', 'this.arrival && Math.min', 'false && Math.min')),
  rule(0, 'a raised timeout counts only once it is known', story(RAISING, harm(1, 'frozen', 1000), take(0, 60_000), 300, harm(0, 'cut off', 13_000), flush(0), reach(1)), roster('membership', 'this.raise?.heard', 'this.raise')),
  rule(1, 'a vote needs a majority', DEPOSED, roster('majority', '[majorityOf(size) - 1]', '[0]')),
  rule(1, 'without a vote, every replica must acknowledge', DEPOSED, redis('recovery/vote', 'acks < needed', 'false')),
  rule(9, 'a read-back must reach the same server', MOVE, redis('recovery/read-back', 'server && found.server !== server', 'false'), redis('recovery/read-back', 'found.written >= written', 'true')),

  // Grants and renewals.
  rule(0, 'the script checks the epoch', { ...FLUSH, publishes: false }, redis('protocol/dispatcher', 'head = promises ?', 'head = false ?'), redis('protocol/dispatcher', 'Number(promises)', '0')),
  rule(3, 'a check follows a script that cannot make it', { ...FLUSH, topology: 'cluster' }, redis('protocol/dispatcher', 'promises && split && !member.state.homeless', 'false')),
  rule(0, 'a grant on a hidden server waits for the replicas', story({ hidden: true, replicas: true }, take(0), rewind(30), reach(1)), redis('protocol/dispatcher', 'acks.live > 0', 'false')),
  rule(0, 'a reply from an epoch that was left is void', story(RAISING, reach(0, 60_000), 30, flush(0), 300, reach(1)), roster('member', 'epoch !== state.epoch || !state.roster ||', '')),
  rule(0, 'a grant that arrives after trust has ended is void', story({}, reach(0), 0.01, harm(0, 'frozen', 4000), 20, flush(0), reach(1)), roster('member', '(grant && time >= state.trust.until)', 'false')),
  rule(47, 'a deposed primary grants only for its term', { ...SPLIT, heartbeatTimeout: undefined, ttls: [1500, 3000], keeps: 0.9 }, roster('member', 'state.trust.countedAt + host.authority.term', 'Infinity')),
  rule(7, 'a renewal waits while an earlier primary may grant', { ...MOVE, heartbeatTimeout: 6000, ttls: [1500] }, roster('member', '!grant && state.overlapping', 'false')),

  // A quorum.
  rule(2, 'a hold ends when no majority is left', QUORUM, quorum('placement', 'claim.lose(reason)', 'void reason')),
  rule(1, 'a node that has lost a bid does not count', story({ ...NODES, ...LONG }, harm(0, 'cut off from one', 3000, 2), deafen(0, 1500, 1), reach(0), 20, flush(0), 1600, reach(1)), quorum('quorum-connection', 'placement.until[index] = 0', ';')),
  rule(0, 'a renewal counts only on trusted nodes', story(NODES, take(0, 6000), refuse('connections', 4500), 4300, harm(0, 'cut off from all but one', 4000, 2), flush(0, 1), reach(1)), redis('recovery/gate', '!member.state.trust.lapsed', 'true'), NO_ENDLESS_DOUBT),
  rule(9, 'doubt needs a majority to end', { ...QUORUM, harms: ['frozen', 'cut off from all but one'] }, quorum('quorum-connection', 'vouching >= (0, majority_js_1.majorityOf)(until.length)', 'vouching >= 1')),
];
