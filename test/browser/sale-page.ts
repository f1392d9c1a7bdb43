import type { Locator, Page } from 'playwright-core';
import { waitFor } from '../support/wait-for.js';

export type Side = 'locked' | 'unlocked';

const DEFAULTS = { product: 'Sneakers', stock: 100 as number | string, buyers: 1_000, buyerName: 'Buyer' };

/** Long enough for a check to act in the middle of it. */
export const LONG_SALE = { stock: 20_000, buyers: 20_000 };
/** Quick, and still oversold with no lock. */
export const SHORT_SALE = { stock: 10, buyers: 100 };

export const button = (page: Page, name: 'Run the sale' | 'Stop'): Locator => page.getByRole('button', { name });
export const field = (page: Page, name: string): Locator => page.getByLabel(name, { exact: true });

export async function fillForm(page: Page, choices: Partial<typeof DEFAULTS>): Promise<void> {
  const { product, stock, buyers, buyerName } = { ...DEFAULTS, ...choices };
  const fields = { Product: product, Stock: stock, Buyers: buyers, "Buyers' name": buyerName };
  for (const [label, value] of Object.entries(fields)) await field(page, label).fill(`${value}`);
}

export async function startSale(page: Page, choices: Partial<typeof DEFAULTS> = {}): Promise<void> {
  await fillForm(page, choices);
  await button(page, 'Run the sale').click();
}

/** Resolves once some buyers have been answered, but not all. */
export async function midSale(page: Page, side: Side = 'unlocked'): Promise<void> {
  const progress = page.locator(`#${side}[data-state=selling] .answered`, { hasText: /^[1-9]/ });
  // Playwright's own polling slows down so much that it could miss a whole sale.
  await waitFor(() => progress.count(), 60_000);
}

export async function saleEnded(page: Page): Promise<void> {
  await page.getByRole('button', { name: 'Run the sale', disabled: false }).waitFor();
}

/** Runs a whole sale, and reads both sides. */
export async function runSale(page: Page, choices: Partial<typeof DEFAULTS> = {}) {
  await startSale(page, choices);
  return results(page);
}

export async function results(page: Page) {
  await saleEnded(page);
  return { unlocked: await readPanel(page, 'unlocked'), locked: await readPanel(page, 'locked') };
}

/** What one side of the page shows. */
async function readPanel(page: Page, side: Side) {
  const texts = (selector: string) => page.locator(`#${side} ${selector}`).allTextContents();
  const text = async (selector: string) => (await texts(selector)).join();
  const numbers = async (selector: string) => (await texts(selector)).map((one) => parseInt(one.replaceAll(',', '')));
  return {
    state: await page.locator(`#${side}`).getAttribute('data-state'),
    product: await text('.product'),
    stock: await text('.stock'),
    left: await text('.left'),
    verdict: await text('.verdict'),
    why: await text('.why'),
    answered: await text('.answered'),
    outcomes: await text('.outcomes'),
    sold: (await numbers('.sold'))[0]!,
    soldByInstance: await numbers('.instances b'),
    waits: await numbers('dd'),
    latestBuyers: await texts('.orders bdi'),
  };
}
