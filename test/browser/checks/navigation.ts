import assert from 'node:assert/strict';
import type { Page } from 'playwright-core';
import { field, LONG_SALE, midSale, results, runSale, SHORT_SALE, startSale } from '../sale-page.js';
import type { Check } from '../visit.js';

async function readApiPageAndGoBack(page: Page): Promise<void> {
  await page.getByRole('link', { name: 'OpenAPI page' }).click();
  await page.getByText('Order under @Locked').click();
  await page.getByText('The decorator lets in one order').waitFor();
  await page.goBack();
}

export function navigationChecks(check: Check): void {
  check('one press of Back returns from the OpenAPI page to the form and the results', async (page) => {
    const before = await runSale(page, { ...SHORT_SALE, product: 'Hats' });
    await readApiPageAndGoBack(page);
    assert.deepEqual(await results(page), before);
    assert.equal(await field(page, 'Product').inputValue(), 'Hats');
    assert.equal(await field(page, 'Stock').inputValue(), '10');
  });

  check('Back to a sale that was left half-way says so, and it can be run again', async (page) => {
    await startSale(page, LONG_SALE);
    await midSale(page);
    await readApiPageAndGoBack(page);
    assert.equal((await results(page)).unlocked.why, 'The sale stopped when you left the page.');
    assert.equal((await runSale(page, SHORT_SALE)).locked.verdict, 'Sold out exactly');
  });
}
