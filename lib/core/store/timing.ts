import { TIMER_SLICE } from '../runtime/timer-heap.js';

// Every time here is in milliseconds. Each comment gives the inequality that a change must keep.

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
