import { Panel } from './panel.js';

/** @typedef {import('./panel.js').Answer} Answer */
/** @typedef {{ product: string, stock: number, buyers: number, buyerName: string }} Choices */

const form = document.querySelector('form');
const button = form.querySelector('button');
const problem = document.querySelector('#problem');
const panels = [...document.querySelectorAll('section')].map((section) => new Panel(section));

// Part of each SKU, so that two open pages do not restart each other's sales.
const pageId = Math.random().toString(36).slice(2, 8);

/** @type {(method: string, path: string, body?: object) => Promise<Response>} */
async function send(method, path, body) {
  const headers = { 'Content-Type': 'application/json' };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error((await response.json()).message);
  return response;
}

/** Reads server-sent events by hand, because EventSource cannot POST.
 * @type {(response: Response, onAnswers: (answers: Answer[]) => void) => Promise<void>} */
async function readAnswers(response, onAnswers) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split('\n');
    unfinished = lines.pop();
    for (const line of lines) {
      if (line === 'event: error') throw new Error('An instance stopped answering.');
      if (line.startsWith('data: ')) onAnswers(JSON.parse(line.slice('data: '.length)));
    }
  }
}

/** @type {(panel: Panel, choices: Choices) => Promise<void>} */
async function runSale(panel, choices) {
  const { product, stock, buyers, buyerName } = choices;
  const sku = `${product} (${panel.id} ${pageId})`;
  const path = `seckill/${encodeURIComponent(sku)}`;
  panel.setState('selling', 'Selling…');
  try {
    await send('PUT', path, { stock });
    const crowd = await send('POST', 'crowd', { sku, buyers, buyerName, locked: panel.id === 'locked' });
    await readAnswers(crowd, (answers) => panel.add(answers));
    const { sold } = await (await send('GET', path)).json();
    panel.end(sold);
  } catch (error) {
    panel.setState('stopped', 'Stopped');
    problem.textContent = `The sale stopped: ${error.message}`;
  }
}

/** @type {() => Choices} */
function readChoices() {
  const { product, stock, buyers, buyerName } = Object.fromEntries(new FormData(form));
  return { product, stock: Number(stock), buyers: Number(buyers), buyerName };
}

for (const panel of panels) panel.reset(readChoices());

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  problem.textContent = '';
  button.disabled = true;
  const choices = readChoices();
  for (const panel of panels) panel.reset(choices);
  // One after the other, so that neither sale's load shows up in the other's wait times.
  for (const panel of panels) await runSale(panel, choices);
  button.disabled = false;
});
