import type { Page } from 'playwright-core';

export interface Choices {
  product: string;
  stock: number;
  buyers: number;
  buyerName: string;
}

/** Fills in the form and presses the button. */
export async function startSale(page: Page, { product, stock, buyers, buyerName }: Choices): Promise<void> {
  const fields = { Product: product, Stock: stock, Buyers: buyers, "Buyers' name": buyerName };
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(`${value}`);
  await page.getByRole('button', { name: 'Run the sale' }).click();
}

export async function saleEnded(page: Page): Promise<void> {
  await page.locator('button:enabled').waitFor({ timeout: 120_000 });
}

/** What one side of the page shows. */
export async function readPanel(page: Page, id: 'locked' | 'unlocked') {
  const texts = (selector: string) => page.locator(`#${id} ${selector}`).allTextContents();
  const text = async (selector: string) => (await texts(selector)).join();
  const numbers = async (selector: string) => (await texts(selector)).map((one) => parseInt(one.replaceAll(',', '')));
  return {
    product: await text('.product'),
    verdict: await text('.verdict'),
    answered: await text('.answered'),
    sold: (await numbers('.sold'))[0]!,
    oversoldWidth: (await page.locator(`#${id} .oversold`).boundingBox())!.width,
    soldByInstance: await numbers('.instances b'),
    waits: await numbers('dd'),
    latestBuyers: await texts('.orders bdi'),
  };
}
