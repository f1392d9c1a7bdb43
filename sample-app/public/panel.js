/** @typedef {{ userId: string, outcome: string, instance: string, waitedMs: number }} Answer */
/** @typedef {import('./page.js').Choices} Choices */

/** @type {(number: number) => string} */
const format = (number) => Math.round(number).toLocaleString('en');

/** Names reach the page only as `textContent`, so markup in them stays text.
 * @type {(tag: string, properties: object, ...children: Node[]) => HTMLElement} */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @type {(answers: Answer[], field: keyof Answer) => [string, number][]} */
function countBy(answers, field) {
  const counts = new Map();
  for (const answer of answers) counts.set(answer[field], (counts.get(answer[field]) ?? 0) + 1);
  return [...counts].sort(([a], [b]) => a.localeCompare(b));
}

/** Shows one sale. */
export class Panel {
  /** @type {Answer[]} */
  #answers = [];
  /** @type {Choices} */
  #choices;
  #section;

  /** @param {HTMLElement} section */
  constructor(section) {
    this.#section = section;
    this.id = section.id;
    section.append(document.querySelector('template').content.cloneNode(true));
  }

  /** @param {Choices} choices */
  reset(choices) {
    this.#choices = choices;
    this.#answers = [];
    this.#find('.product').textContent = choices.product;
    this.#find('.stock').textContent = format(choices.stock);
    this.add([]);
    this.setState('ready', 'Ready');
  }

  /** @param {Answer[]} answers */
  add(answers) {
    this.#answers.push(...answers);
    const orders = this.#answers.filter(({ outcome }) => outcome === 'ORDERED');
    this.#showSold(orders.length);
    this.#showProgress();
    this.#showWaits();
    this.#showOrders(orders);
  }

  /** @param {number} sold the orders on record in Redis, which have the last word */
  end(sold) {
    const { stock } = this.#choices;
    this.#showSold(sold);
    if (sold > stock) this.setState('oversold', `Oversold by ${format(sold - stock)}`);
    else this.setState('sound', sold === stock ? 'Sold out exactly' : 'Within stock');
  }

  /** @type {(state: string, verdict: string) => void} */
  setState(state, verdict) {
    this.#section.dataset.state = state;
    this.#find('.verdict').textContent = verdict;
  }

  /** @param {number} sold */
  #showSold(sold) {
    const { stock, buyers } = this.#choices;
    // Both panels use one scale: the most that could be sold.
    const width = (count) => `${(100 * count) / Math.max(stock, buyers)}%`;
    this.#find('.sold').textContent = format(sold);
    this.#find('.in-stock').style.width = width(Math.min(sold, stock));
    this.#find('.oversold').style.width = width(Math.max(sold - stock, 0));
    this.#find('.bar').style.setProperty('--stock', width(stock));
  }

  #showProgress() {
    const { buyers } = this.#choices;
    const outcomes = countBy(this.#answers, 'outcome');
    this.#find('progress').value = this.#answers.length / buyers;
    this.#find('.answered').textContent = `${format(this.#answers.length)} of ${format(buyers)}`;
    this.#find('.outcomes').textContent = outcomes
      .map(([outcome, count]) => `${format(count)} ${outcome.toLowerCase().replaceAll('_', ' ')}`)
      .join(' · ');
  }

  #showWaits() {
    const waits = Float64Array.from(this.#answers, ({ waitedMs }) => waitedMs).sort();
    for (const cell of this.#section.querySelectorAll('[data-percentile]')) {
      const wait = waits[Math.ceil((waits.length * cell.dataset.percentile) / 100) - 1];
      cell.textContent = wait === undefined ? '–' : `${format(wait)} ms`;
    }
  }

  /** @param {Answer[]} orders */
  #showOrders(orders) {
    const shares = countBy(orders, 'instance').map(([instance, count]) => [
      element('span', { textContent: `pid ${instance}` }),
      element('progress', { value: count / orders.length, ariaHidden: 'true' }),
      element('b', { textContent: format(count) }),
    ]);
    const latest = orders.slice(-3).map(({ userId, instance }) => [
      element('bdi', { textContent: userId }),
      element('span', { textContent: `pid ${instance}` }),
    ]);
    this.#find('.instances').replaceChildren(...shares.map((cells) => element('li', {}, ...cells)));
    this.#find('.orders').replaceChildren(...latest.reverse().map((cells) => element('li', {}, ...cells)));
  }

  /** @type {(selector: string) => HTMLElement} */
  #find(selector) {
    return this.#section.querySelector(selector);
  }
}
