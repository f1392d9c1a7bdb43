import { Interruption, rush, send } from './api.js';
import { summarise } from './report.js';
import { explain, judge, SELLING, SILENCE_LIMIT_SECONDS } from './verdict.js';

const NORMAL_OUTCOMES = ['ORDERED', 'SOLD_OUT'];

/**
 * Runs one sale and shows it in `panel`. It resolves to false if a fault, the time limit or `run` cut it short.
 * @param {import('./panel.js').Panel} panel
 * @param {import('./form.js').Choices} choices
 * @param {AbortController} run
 * @returns {Promise<boolean>}
 */
export async function runSale(panel, choices, run) {
  const { product, stock, buyers, buyerName } = choices;
  const { locked } = panel;
  const { signal } = run;
  // A new SKU each time, so that an order still in flight from a stopped sale cannot land in this one.
  const sku = `${product} (${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)})`;
  const path = `seckill/${encodeURIComponent(sku)}`;
  const answers = [];
  const show = (facts) => panel.show({ ...summarise(choices, answers), ...facts });

  let timeLimit;
  const showProgress = () => {
    clearTimeout(timeLimit);
    timeLimit = setTimeout(() => run.abort(new Interruption('SILENCE')), SILENCE_LIMIT_SECONDS * 1000);
    show({ verdict: SELLING });
  };

  try {
    showProgress();
    await send('PUT', path, { stock }, signal);
    for await (const batch of rush({ sku, buyers, buyerName, locked }, signal)) {
      answers.push(...batch);
      const failure = batch.find(({ outcome }) => !NORMAL_OUTCOMES.includes(outcome));
      if (failure) throw new Interruption(failure.outcome);
      showProgress();
    }
    if (answers.length < buyers) throw new Interruption('NO_ANSWER');
    // What is on record in Redis has the last word.
    const { sold, stock: left } = await send('GET', path, undefined, signal);
    show({ sold, left, verdict: judge({ stock, sold, left, locked }) });
    return true;
  } catch (error) {
    // Hanging up sends the remaining buyers home.
    run.abort(error);
    show({ verdict: explain(error) });
    return false;
  } finally {
    clearTimeout(timeLimit);
  }
}
