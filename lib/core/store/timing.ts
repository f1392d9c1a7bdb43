import { TIMER_SLICE } from '../runtime/timer-heap.js';

// Every time here is in milliseconds. Each comment gives the inequality that a change must keep.

// Requests, queues and leases.

/** An unanswered request cannot take effect later than this after it was sent. */
export const REQUEST_TTL = 2000;

/** How long a place in a key's queue outlives the last attempt, and so how long a dead waiter delays the others. */
export const PLACE_TTL = 1200;

/** The poll behind the wake-ups, which also keeps the place. POLL + SILENCE < PLACE_TTL, so a slow answer keeps it. */
export const POLL = PLACE_TTL / 8;

/** A waiter polls less often for each one ahead of it, up to a limit. LONGEST_POLL < PLACE_TTL. */
export const POLL_PER_PLACE = POLL / 6;
export const LONGEST_POLL = PLACE_TTL - POLL;

/** The pause before a failed request is repeated. RETRY <= POLL, so an outage costs no place that a wait would keep. */
export const RETRY = (POLL * 2) / 3;

/** Repeats of a failed release back off to this. LONGEST_RETRY < REQUEST_TTL, so one follows any stray request. */
export const LONGEST_RETRY = REQUEST_TTL / 2;

/** How often a release is repeated while a stray request could still take the key. STRAY_RETRY < PLACE_TTL. */
export const STRAY_RETRY = REQUEST_TTL / 4;

/** However short the wait, the store gets this long to answer. ANSWER_TIME > REQUEST_TTL + RETRY: one more attempt. */
export const ANSWER_TIME = REQUEST_TTL * 1.5;

/** A request that is out for this long says more than the answer before it. POLL < SILENCE < ANSWER_TIME. */
export const SILENCE = ANSWER_TIME / 3;

/** The last look at a silent store before a caller is failed. LAST_LOOK > TIMER_SLICE, so that I/O gets a turn. */
export const LAST_LOOK = 2 * TIMER_SLICE;

/** How often `forceRelease` and a failed `inspect` ask again. INSPECT_POLL < MIN_TTL. */
export const INSPECT_POLL = POLL / 3;

/** The pause between a leader's terms. RECESS > POLL, so that a rival gets in even if its wake-up is lost. */
export const RECESS = POLL + RETRY;

/** For this long a lease passes from caller to caller. TURN + OVERTIME < validFor(MIN_TTL). */
export const TURN = 5;

/** A deep queue gets this much longer to run empty. OVERTIME < TURN. */
export const OVERTIME = 3;

/** If a later holder of a turn stays this long, an early renewal shows its token. SHOW_TOKEN > TURN + OVERTIME. */
export const SHOW_TOKEN = 20 * TURN;

/** The shortest lease. renewalInterval(MIN_TTL) + renewalRetry(MIN_TTL) < validFor(MIN_TTL). */
export const MIN_TTL = 100;

/** The default of `ttl`, `wait` and `shutdownTimeout`. DEFAULT_TIME > ANSWER_TIME. */
export const DEFAULT_TIME = 10_000;

/** What telling one holder of a loss may take. */
const LOSS_COST = 0.05;

/** Two renewals fit in a lease: 2 * renewalInterval(ttl) < validFor(ttl, any number). */
export function renewalInterval(ttl: number): number {
  return ttl / 3;
}

/** The pause after a failed renewal. Many fit in what is left: renewalRetry(ttl) < renewalInterval(ttl) / 6. */
export function renewalRetry(ttl: number): number {
  return Math.min(ttl / 20, 250);
}

/**
 * How long a lease is trusted from when its request was sent: less 1% for drift, a margin for late timers, and the
 * time to tell this many other holders. Always validFor(ttl) < ttl, so a holder is told before anyone else enters.
 */
export function validFor(ttl: number, holders = 0): number {
  return ttl * 0.99 - Math.min(ttl / 20, 25) - Math.min(holders * LOSS_COST, ttl / 8);
}

/** However short the wait, a lock is kept this long for a stream's subscriber. MIN_SUBSCRIBE_TIME > TURN + OVERTIME. */
export const MIN_SUBSCRIBE_TIME = 5 * TURN;

// Recovery by roll call, and the connections under it.

/** How often an instance writes its heartbeat. The other timings of recovery follow from it. */
export const HEARTBEAT = 750;

/** A heartbeat that is unanswered for this long, beyond its usual round trip, may have gone to a dead host. */
export const HEARTBEAT_SILENCE = HEARTBEAT / 2;

/** The least time between two heartbeats that something asked for early. Each listed instance adds to it. */
export const BURST_GAP = 2;
export const BURST_GAP_PER_MEMBER = 0.25;

/** The longest time between two looks at an open roll, which a strike-off can be late by. */
export const ROLL_POLL = HEARTBEAT / 3;

/**
 * A list that was read this long ago may lack an arrival, and an arrival need wait no longer than this to be known.
 * LIST_TTL > HEARTBEAT + a round trip, or every roll call would wait for strangers.
 */
export const LIST_TTL = HEARTBEAT + 250;

/** How long a roll stays open for instances that its caller may not know. STRANGER_WAIT > 1.4 * RECONNECT. */
export const STRANGER_WAIT = 250;

/** The longest pause between two attempts to connect to a server that refuses at once. */
export const RECONNECT = 100;

/** An attempt to connect that is still unanswered after this long gets a rival. */
export const REDIAL = HEARTBEAT - 150;

/** How often a fresh connection checks where a plain URL leads. A large fleet takes turns, up to the slow rate. */
export const READ_BACK = 2 * HEARTBEAT;
export const SLOW_READ_BACK = 4 * HEARTBEAT;
export const READ_BACK_PER_MEMBER = 40;

/**
 * How long an instance that finds no roster waits for a survivor to call the roll.
 * NEWCOMER_WAIT > READ_BACK + STRANGER_WAIT, and NEWCOMER_WAIT > HEARTBEAT + HEARTBEAT_SILENCE + REDIAL.
 */
export const NEWCOMER_WAIT = READ_BACK + STRANGER_WAIT + 50;

/**
 * How long after its last confirmation a primary may grant, which is how long a deposed one can go on.
 * Each is the longest time between two confirmations, plus room for slow replies.
 */
export const VOTED_TERM = HEARTBEAT + 1250;
export const READ_BACK_TERM = SLOW_READ_BACK + 2 * HEARTBEAT;

/** The default `heartbeatTimeout`, and the most that a long `ttl` raises it to. DEFAULT_TIMEOUT > 2 * READ_BACK_TERM. */
export const DEFAULT_TIMEOUT = 10_000;
export const LONGEST_TIMEOUT = 60_000;

/** The least `heartbeatTimeout`. Below four heartbeats, they come more often. LEAST_TIMEOUT >= LIST_TTL. */
export const LEAST_TIMEOUT = LIST_TTL;

/** How long a long lock's grant waits for the others to hear of the raised timeout. */
export const RAISE_WAIT = 100;

/** A raised timeout falls after this long without a long lock, and later in a large fleet: each change is news to all. */
export const RAISE_KEPT = 4 * HEARTBEAT;
export const RAISE_KEPT_PER_MEMBER = 500;

/** How often an instance looks whether the next one on the list has died. */
export const PRUNE = 3 * HEARTBEAT;

/** A timer that is later than this shows that the event loop was blocked. */
export const STALL = 100;

/** How much running time an instance gets, after a stall past its timeout, for one heartbeat. DOUBT > LIST_TTL. */
export const DOUBT = 2 * LIST_TTL;

/** How long an assertion outwaits a grant that was made after the loss, which its owner is about to hand back. */
export const ASSERT_PATIENCE = 300;

/** How long an operation waits for recovery before it fails. */
export const RECOVERY_WAIT = LIST_TTL;

/** How long an instance trusts a heartbeat: less 1% for drift, and a margin for late timers. The others wait in full. */
export function trustedFor(timeout: number): number {
  return timeout * 0.99 - Math.min(timeout / 10, 250);
}

/** How long the voters get before the replicas are asked in their place. VOTE_WAIT < VOTED_TERM - 2.5 * HEARTBEAT. */
export const VOTE_WAIT = 50;

/** How often each Sentinel is asked for the primary, and for its peers and replicas. SENTINEL_POLL < HEARTBEAT. */
export const SENTINEL_POLL = 500;
export const SENTINEL_SURVEY = 4 * SENTINEL_POLL;

/** How long a Cluster node that serves no slot stays connected. */
export const FORGET_IDLE_SHARD = 3 * DEFAULT_TIMEOUT;

/** How long WAIT may hold up a grant on a server that hides its identity, and how long a slower replica is left out. */
export const ACK_TIMEOUT = HEARTBEAT / 3;
export const READMISSION = 20 * ACK_TIMEOUT;

/** The least change of a server's clock that is taken for a step, and the most that it drifts in one heartbeat. */
export const CLOCK_STEP = 250;
export const CLOCK_DRIFT = Math.ceil(HEARTBEAT * 0.01) + 2;

/** The rest between two sweeps of the whole prefix. */
export const SWEEP_REST = DEFAULT_TIMEOUT / 2;

/** The longest attempt to connect: long enough for a name server's second try. */
export const DIAL_TIMEOUT = 6000;

/** The pause after the server has refused the settings, such as the password. */
export const REFUSED_RECONNECT = 1000;

/** How often the subscriber is pinged, since an idle one would never notice a half-open socket. */
export const PING = 4 * HEARTBEAT;

/** How often `credentials` is asked again. Two failures in a row still leave a 15-minute token valid. */
export const REAUTHENTICATE = 4 * 60_000;
export const REAUTHENTICATE_RETRY = REAUTHENTICATE / 16;

/** How long `credentials` may take, and how long a read-back waits for it before it uses the last answer. */
export const CREDENTIALS_TIMEOUT = DIAL_TIMEOUT - 1000;
export const CREDENTIALS_PATIENCE = REDIAL / 3;

/** The longest that Redis can delay the boot. BOOT_TIMEOUT > NEWCOMER_WAIT. */
export const BOOT_TIMEOUT = 3000;
export const BOOT_POLL = 2;

/** How long the nodes beyond a quorum's majority get: to answer a split vote, and at boot to show a bad setting. */
export const STRAGGLER_TIME = 25;
export const BOOT_STRAGGLER_TIME = 500;

/** How far apart a quorum's clocks may read for a token to need no second round trip. CLOSE_CLOCKS < MIN_TTL / 2. */
export const CLOSE_CLOCKS = 10;

/** How long closing waits to leave the roster. */
export const LEAVE_TIMEOUT = HEARTBEAT_SILENCE;
