// What the page says of a sale, and why.
import { format } from './format.js';

/** @typedef {{ state: 'ready' | 'selling' | 'stopped' | 'good' | 'bad', title: string, why: string }} Verdict */

/** Longer than the 10 s that an order waits for its lock by default, so that the app can name a fault first. */
export const SILENCE_LIMIT_SECONDS = 15;

export const READY = { state: 'ready', title: 'Ready', why: '' };
export const SELLING = { state: 'selling', title: 'Selling…', why: '' };
export const NOT_RUN = { state: 'stopped', title: 'Not run', why: 'The sale with no lock did not finish.' };

const OVERLAP = "Orders that ran at the same time read the same stock count, then overwrote each other's subtraction.";
const TURNS = 'The lock let in one order at a time, so each one read the stock count that the last one wrote.';
const LUCK = 'No two purchases happened to overlap this time. Try more buyers.';

/** @type {(what: string, why: string) => Verdict} */
const failed = (what, why) => ({ state: 'bad', title: `Failed: ${what}`, why });

const NO_REDIS = failed('Redis did not answer', 'Check that Redis is running, then run the sale again.');
const SALE_LOST = failed('Redis lost the sale', 'Redis was restarted or emptied during the sale. Run it again.');
const LOCK_LOST = failed('a lock ran out', 'The app or Redis paused for longer than a lock lasts.');

/** @type {Record<string, Verdict>} */
const INTERRUPTIONS = {
  STOPPED: { state: 'stopped', title: 'Stopped', why: 'You stopped the sale, so these figures are incomplete.' },
  LEFT_PAGE: { state: 'stopped', title: 'Stopped', why: 'The sale stopped when you left the page.' },
  SILENCE: failed('timed out', `No answer for ${SILENCE_LIMIT_SECONDS} seconds. The app or Redis may be frozen.`),
  NO_ANSWER: failed('the app stopped', 'The app, or one of its processes, ended. If need be, start it again.'),
  DATA_UNAVAILABLE: NO_REDIS,
  LOCK_UNAVAILABLE: NO_REDIS,
  LOCK_BUSY: failed('the lock stayed busy', 'An order gave up waiting for it. Its holder may have frozen or crashed.'),
  LOCK_LOST,
  STALE_LOCK: LOCK_LOST,
  NO_SUCH_SALE: SALE_LOST,
  SALE_RESTARTED: SALE_LOST,
};

/** @type {(interruption: { code?: string, message?: string }) => Verdict} */
export const explain = ({ code, message }) => INTERRUPTIONS[code] ?? failed('an unexpected error', message || code);

/** A sale is right only if every item is either sold or still in stock.
 * @type {(sale: { stock: number, sold: number, left: number, locked: boolean }) => Verdict} */
export function judge({ stock, sold, left, locked }) {
  if (sold > stock) return { state: 'bad', title: `Oversold by ${format(sold - stock)}`, why: OVERLAP };
  if (sold + left !== stock) {
    const title = `Wrong stock count: ${format(left)} left, not ${format(stock - sold)}`;
    return { state: 'bad', title, why: OVERLAP };
  }
  const title = left === 0 ? 'Sold out exactly' : 'Stock count is right';
  if (stock === 0) return { state: 'good', title, why: 'There was nothing to sell.' };
  return { state: 'good', title, why: locked ? TURNS : LUCK };
}
