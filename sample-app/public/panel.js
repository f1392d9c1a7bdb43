import { format } from './format.js';

/** @typedef {import('./report.js').Report} Report */

const UNKNOWN = '–';

/** Names reach the page only as `textContent`, so markup in them stays text.
 * @type {(tag: string, properties: object, ...children: Node[]) => HTMLElement} */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Shows one sale. */
export class Panel {
  /** What it shows now. @type {Report} */
  report;
  #section;

  /** @param {HTMLElement} section */
  constructor(section) {
    this.#section = section;
    this.locked = section.id === 'locked';
    section.append(document.querySelector('template').content.cloneNode(true));
  }

  /** @param {Report} report */
  show(report) {
    this.report = report;
    this.#showVerdict(report);
    this.#showStock(report);
    this.#showBuyers(report);
    this.#showOrders(report);
  }

  /** @param {Report} report */
  #showVerdict({ verdict }) {
    this.#section.dataset.state = verdict.state;
    this.#write('.verdict', verdict.title);
    this.#write('.why', verdict.why);
  }

  /** @param {Report} report */
  #showStock({ choices: { product, stock, buyers }, sold, left }) {
    this.#write('.product', product);
    this.#write('.sold', format(sold));
    this.#write('.stock', format(stock));
    this.#write('.left', left === undefined ? UNKNOWN : format(left));
    // Both panels use one scale: the most that could be sold.
    const width = (count) => `${(100 * count) / Math.max(stock, buyers)}%`;
    this.#find('.in-stock').style.width = width(Math.min(sold, stock));
    this.#find('.oversold').style.width = width(Math.max(sold - stock, 0));
    this.#find('.bar').style.setProperty('--stock', width(stock));
  }

  /** @param {Report} report */
  #showBuyers({ choices: { buyers }, answered, sold, soldOut, waits }) {
    const errors = answered - sold - soldOut;
    const outcomes = [`${format(sold)} bought one`, `${format(soldOut)} came too late`];
    if (errors > 0) outcomes.push(`${format(errors)} got an error`);
    this.#find('progress').value = answered / buyers;
    this.#write('.answered', `${format(answered)} of ${format(buyers)}`);
    this.#write('.outcomes', answered > 0 ? outcomes.join(' · ') : '');
    this.#section.querySelectorAll('dd').forEach((cell, index) => {
      cell.textContent = answered > 0 ? `${format(waits[index])} ms` : UNKNOWN;
    });
  }

  /** @param {Report} report */
  #showOrders({ sold, shares, latest }) {
    const process = (instance) => element('span', { textContent: `process ${instance}` });
    const share = ([instance, count]) => {
      const bar = element('progress', { value: count / sold, ariaHidden: 'true' });
      return element('li', {}, process(instance), bar, element('b', { textContent: format(count) }));
    };
    const order = ({ userId, instance }) =>
      element('li', {}, element('bdi', { textContent: userId }), process(instance));
    this.#find('.instances').replaceChildren(...shares.map(share));
    this.#find('.orders').replaceChildren(...latest.map(order));
  }

  /** Leaves unchanged text alone, so that a screen reader announces a verdict once.
   * @type {(selector: string, text: string) => void} */
  #write(selector, text) {
    const node = this.#find(selector);
    if (node.textContent !== text) node.textContent = text;
  }

  /** @type {(selector: string) => HTMLElement} */
  #find(selector) {
    return this.#section.querySelector(selector);
  }
}
