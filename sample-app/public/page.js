import { Interruption } from './api.js';
import { fillFields, form, readChoices, readFields } from './form.js';
import { Panel } from './panel.js';
import { summarise } from './report.js';
import { runSale } from './sale.js';
import { explain, NOT_RUN } from './verdict.js';

const STORAGE_KEY = 'flash-sale';

const [runButton, stopButton] = form.querySelectorAll('button');
const panels = [...document.querySelectorAll('section')].map((section) => new Panel(section));
const [unlocked, locked] = panels;

/** The run in progress. @type {AbortController | undefined} */
let run;

/** @param {AbortController} [next] */
function setRun(next) {
  run = next;
  // A button that is really disabled would drop the keyboard's focus.
  runButton.setAttribute('aria-disabled', Boolean(run));
  stopButton.setAttribute('aria-disabled', !run);
}

function resetPanels() {
  for (const panel of panels) panel.show(summarise(readChoices()));
}

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  if (run) return;
  const choices = readChoices();
  setRun(new AbortController());
  resetPanels();
  // One after the other, so that neither sale's load shows up in the other's wait times.
  if (await runSale(unlocked, choices, run)) await runSale(locked, choices, run);
  else locked.show({ ...locked.report, verdict: NOT_RUN });
  setRun(undefined);
});

form.addEventListener('input', () => {
  if (unlocked.report.verdict.state === 'ready' && form.checkValidity()) resetPanels();
});

stopButton.addEventListener('click', () => run?.abort(new Interruption('STOPPED')));

// The Back button returns to the page as it was left, whether or not the browser kept it in memory.
addEventListener('pagehide', () => {
  const leaving = new Interruption('LEFT_PAGE');
  const reports = panels.map(({ report }) => {
    const cutShort = run && ['ready', 'selling'].includes(report.verdict.state);
    return cutShort ? { ...report, verdict: explain(leaving) } : report;
  });
  run?.abort(leaving);
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ fields: readFields(), reports }));
});

resetPanels();
const saved = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
if (saved) {
  fillFields(saved.fields);
  panels.forEach((panel, index) => panel.show(saved.reports[index]));
}
