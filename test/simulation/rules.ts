import type { Plan } from './plan.js';
import type { Mutation } from './product.js';

/** A rule of the protocol, the change to the compiled library that switches it off, and a run that then has two holders. */
export interface Rule {
  readonly rule: string;
  readonly seed: number;
  /** Narrows the seed's choices to the faults that the rule is for. Ordinary seeds draw these too, but seldom together. */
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
const RESHARD = { ...FLUSH, topology: 'cluster', faults: ['flush', 'slot moves'], strikes: 4, publishes: false } as const;
const QUORUM = { ...FLUSH, topology: 'quorum', faults: ['flush', 'flush of all', 'empty restart'], harms: ['cut off from one', 'cut off from all but one'], strikes: 3 } as const;
const SLOW = { ...FLUSH, harms: ['slow to hear', 'frozen'], keeps: 0.3, strikes: 2 } as const;
const RAISE = { ...FLUSH, heartbeatTimeout: undefined, ttls: [3000, 14_000], publishes: false, ambushes: 1, keeps: 0.3 } as const;

const COUNT = 'this.trust.count(Math.min(this.intactAt, confirmedAt), time)';
const ANY_HEARTBEAT = roster('membership', '            written,\n', 'written: 0,');
const NO_HIDDEN_LOSS = roster('membership', "server === '' && (first", 'false && (first');
const NO_SECOND_CALL = roster('membership', '(this.trusted || strangers)', 'false');
const NO_ADDITIONS = roster('membership', 'list: this.memory.missingFrom(view, time)', 'list: {}');
const NO_MEMORY = roster('memory', 'Object.entries(remembered)', '[]');
const NO_VOID = roster('member', 'epoch !== state.epoch || !state.roster ||', '');

export const RULES: readonly Rule[] = [
  // Noticing a loss.
  rule(12, 'another identity is a loss', { ...STALE, witness: true }, redis('recovery/roster-client', 'replaced: replaced === 1', 'replaced: false'), redis('recovery/roster-client', 'identify: abilities.identifies', 'identify: false'), NO_HIDDEN_LOSS),
  rule(0, 'an epoch that was left is a loss', { ...MOVE, faults: ['URL moves, old sockets stay', 'failback'], strikes: 3 }, roster('loss', 'self.left.includes(roster.epoch)', 'false')),
  rule(5, 'a missing heartbeat is a loss', { ...STALE, hidden: true }, ANY_HEARTBEAT, NO_HIDDEN_LOSS),
  rule(0, 'a new connection to a hidden server is a loss', { ...STALE, hidden: true }, NO_HIDDEN_LOSS),
  rule(0, 'a roll that missed an instance is called again', { ...ARRIVAL, faults: ['URL moves, old sockets stay', 'failback', 'stale restart'], strikes: 4, ambushes: 0 }, NO_SECOND_CALL),
  rule(0, "another's roll answers a suspicion only if it awaits this instance", { ...DEAD_SHARD, instances: 3, faults: [...DEAD_SHARD.faults, 'flush'], strikes: 3 }, roster('loss', 'serves ? undefined : self.suspicion', 'undefined')),
  rule(0, 'a newcomer calls the roll on a shard with new slots', { ...DEAD_SHARD, witness: true, publishes: true }, roster('loss', "self.epoch === '' && !sameSlots", 'false')),
  rule(7, 'slots from a doubtful shard are a loss', DEAD_SHARD, redis('topology/shard', "member.suspect('slots have come", "void ('")),
  rule(0, 'a shard vouches for its slots only if it is intact', RESHARD, redis('topology/cluster.topology', 'intact && source === reporter', 'source === reporter')),

  // Calling the roll.
  rule(0, 'a roll awaits those who are remembered', FLUSH, NO_MEMORY, NO_ADDITIONS),
  rule(0, 'a roll awaits those who are listed', { ...STALE, witness: true }, roster('memory', 'Object.entries(found)', '[]')),
  rule(15, 'an answer adds those who are remembered', { ...ARRIVAL, ambushes: 0, keeps: 0.9, strikes: 3, heartbeatTimeout: 6000 }, NO_ADDITIONS, NO_SECOND_CALL),
  rule(1, 'a newcomer that finds no roster waits', { ...ARRIVAL, ambushes: 0 }, roster('memory', ': timing_js_1.NEWCOMER_WAIT', ': 0')),
  rule(0, 'an old list waits for strangers', { ...ARRIVAL, harms: ['frozen'], faults: ['empty restart'], strikes: 4 }, roster('memory', ': timing_js_1.STRANGER_WAIT', ': 0')),
  rule(51, 'a wait for strangers outlasts a second loss', { ...ARRIVAL, ambushes: 0, faults: ['host dies with no reset', 'whole restart'], strikes: 4 }, roster('memory', 'Math.max(unfinished,', 'Math.max(0,')),
  rule(0, 'an heir awaits the instances of the old shard', { ...DEAD_SHARD, harms: ['cut off from all but one', 'cut off from one'], faults: [...DEAD_SHARD.faults, 'flush'], strikes: 3 }, roster('member', 'state.memory.inherit(from.memory, time);', '')),
  rule(0, 'holds are put back before the answer', FLUSH, redis('primary', 'this.context.holds.assert(this, done)', 'process.nextTick(done, true)')),
  rule(0, 'an assertion that failed is repeated', { ...FLUSH, harms: ['slow to be heard', 'frozen'], heartbeatTimeout: 6000, strikes: 3 }, roster('member', 'complete && this.entered', 'this.entered')),
  rule(0, "a roll asserts the other shards' holds too", RESHARD, redis('recovery/holds', 'route instanceof Error || route.problem()', 'true')),
  rule(0, 'nothing is granted while the roll is open', FLUSH, roster('member', 'this.answered && !state.roster.open', 'this.answered')),
  rule(1, 'an absentee is awaited for its whole timeout', FLUSH, roster('upkeep', 'list[name].wait <=', 'list[name].wait / 2 <=')),
  rule(0, 'only the silent are pruned', { ...FLUSH, heartbeatTimeout: 6000, strikes: 3 }, roster('upkeep', 'now - beat.at <= beat.timeout', 'now - beat.at <= beat.timeout / 8')),
  rule(0, 'only a confirmed primary prunes', { ...SPLIT, instances: 3, strikes: 2 }, roster('upkeep', 'sinceConfirmed >= beat.timeout', 'false')),

  // Trust.
  rule(1, 'holders are told when trust lapses', FLUSH, roster('membership', 'this.host.loseHolds();', '')),
  rule(1, 'a thawed holder is in doubt', { ...FLUSH, harms: ['frozen'] }, redis('redis-connection', 'time < this.trustedUntil', 'true')),
  rule(21, 'doubt ends in a loss if the epoch has changed', { ...FLUSH, harms: ['frozen'], keeps: 0.6 }, roster('membership', 'if (!this.trusted)\n', 'if (false)\n'), roster('membership', 'this.memory.epoch !== this.epoch && !this.trusted', 'false')),
  rule(0, 'a heartbeat counts only once the primary is confirmed', SPLIT, roster('membership', COUNT, 'this.trust.count(this.intactAt, time)')),
  rule(0, 'a confirmation counts only with a heartbeat', { ...FLUSH, topology: 'sentinel', harms: ['cut off from one'], strikes: 2 }, roster('membership', COUNT, 'this.trust.count(confirmedAt, time)')),
  rule(1, 'an arrival counts only once it is known', ARRIVAL, roster('membership', 'this.arrival && Math.min', 'false && Math.min')),
  rule(0, 'a raised timeout counts only once it is known', { ...RAISE, ttls: [3000, 3000, 3000, 60_000] }, roster('membership', 'this.raise?.heard', 'this.raise')),
  rule(0, 'a vote needs a majority', SPLIT, roster('majority', '[majorityOf(size) - 1]', '[0]')),
  rule(0, 'without a vote, every replica must acknowledge', SPLIT, redis('recovery/vote', 'acks < needed', 'false')),
  rule(9, 'a read-back must reach the same server', MOVE, redis('recovery/read-back', 'server && found.server !== server', 'false'), redis('recovery/read-back', 'found.written >= written', 'true')),

  // Grants and renewals.
  rule(0, 'the script checks the epoch', { ...FLUSH, publishes: false }, redis('protocol/dispatcher', 'framed = promises ?', 'framed = false ?'), redis('protocol/dispatcher', 'Number(promises)', '0')),
  rule(3, 'a check follows a script that cannot make it', { ...FLUSH, topology: 'cluster' }, redis('protocol/dispatcher', 'promises && split && !member.state.homeless', 'false')),
  rule(0, 'a reply from an epoch that was left is void', { ...SLOW, topology: 'cluster', replicas: false, faults: ['flush', ...DEAD_SHARD.faults] }, NO_VOID),
  rule(0, 'a grant that arrives after trust has ended is void', { ...SLOW, harms: ['frozen'], strikes: 4 }, roster('member', '(grant && time >= state.trust.until)', 'false')),
  rule(47, 'a deposed primary grants only for its term', { ...SPLIT, heartbeatTimeout: undefined, ttls: [1500, 3000], keeps: 0.9 }, roster('member', 'state.trust.countedAt + host.authority.term', 'Infinity')),
  rule(7, 'a renewal waits while an earlier primary may grant', { ...MOVE, heartbeatTimeout: 6000, ttls: [1500] }, roster('member', '!grant && state.overlapping', 'false')),

  // A quorum.
  rule(2, 'a hold ends when no majority is left', QUORUM, quorum('placement', 'claim.lose(reason)', 'void reason')),
  rule(0, 'a node that has lost a bid does not count', { ...QUORUM, keeps: 0.3, strikes: 4, ttls: [3000], heartbeatTimeout: 6000 }, quorum('quorum-connection', 'placement.until[index] = 0', ';')),
  rule(0, 'a renewal counts only on trusted nodes', { ...QUORUM, harms: ['slow to hear'], ttls: [3000] }, redis('recovery/gate', '!member.state.trust.lapsed', 'true')),
  rule(9, 'doubt needs a majority to end', { ...QUORUM, harms: ['frozen', 'cut off from all but one'] }, quorum('quorum-connection', 'vouching >= (0, majority_js_1.majorityOf)(until.length)', 'vouching >= 1')),
];
