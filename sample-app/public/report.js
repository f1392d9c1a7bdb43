import { READY } from './verdict.js';

/** @typedef {import('./api.js').Answer} Answer */
/** @typedef {import('./form.js').Choices} Choices */

/**
 * All that one side of the page shows. It is small, plain data, so that it can be kept while the user is elsewhere.
 * @typedef {object} Report
 * @property {Choices} choices
 * @property {import('./verdict.js').Verdict} verdict
 * @property {number} sold
 * @property {number} [left] the stock count in Redis, once the sale is over
 * @property {number} answered
 * @property {number} soldOut the buyers who came too late
 * @property {(number | undefined)[]} waits the median, the 99th percentile and the longest
 * @property {[instance: string, sold: number][]} shares
 * @property {Answer[]} latest
 */

/** @type {(choices: Choices, answers?: Answer[]) => Report} */
export function summarise(choices, answers = []) {
  const orders = answers.filter(({ outcome }) => outcome === 'ORDERED');
  const waits = Float64Array.from(answers, ({ waitedMs }) => waitedMs).sort();
  const shares = new Map();
  for (const { instance } of orders) shares.set(instance, (shares.get(instance) ?? 0) + 1);
  return {
    choices,
    verdict: READY,
    sold: orders.length,
    answered: answers.length,
    soldOut: answers.filter(({ outcome }) => outcome === 'SOLD_OUT').length,
    waits: [50, 99, 100].map((percentile) => waits[Math.ceil((waits.length * percentile) / 100) - 1]),
    shares: [...shares].sort(([a], [b]) => a - b),
    latest: orders.slice(-3).reverse(),
  };
}
