// Drives the sample app's page in Chromium. With --screenshot it also writes docs/sale.png.
import assert from 'node:assert/strict';
import { parseArgs } from 'node:util';
import type { Page } from 'playwright-core';
import { SampleApp } from '../e2e/sample-app.js';
import { launchChromium } from './chromium.js';
import { readPanel, saleEnded, startSale } from './sale-page.js';

const { screenshot } = parseArgs({ options: { screenshot: { type: 'boolean' } } }).values;
const SALE = { product: 'Sneakers', stock: 100, buyers: 1_000, buyerName: 'Buyer' };
const MARKUP = '<img src=x onerror=alert(1)><b>"秒杀" & /?#%</b>';

const CHECKS: Record<string, (page: Page) => Promise<void>> = {
  async 'names with markup stay text'(page) {
    await startSale(page, { product: MARKUP, stock: 500, buyers: 300, buyerName: MARKUP });
    await saleEnded(page);
    for (const panel of [await readPanel(page, 'unlocked'), await readPanel(page, 'locked')]) {
      assert.deepEqual([panel.product, panel.sold, panel.verdict], [MARKUP, 300, 'Within stock']);
      assert.deepEqual(panel.latestBuyers.map((name) => name.replace(/ \d+$/, '')), [MARKUP, MARKUP, MARKUP]);
    }
    assert.equal(await page.locator('img, bdi *').count(), 0);
  },

  async 'the sale shows its progress, oversells with no lock, and sells out exactly with @Locked'(page) {
    await startSale(page, SALE);
    await page.locator('#locked .answered', { hasText: /^[1-9]\d{0,2} of 1,000$/ }).waitFor();
    await saleEnded(page);
    const [unlocked, locked] = [await readPanel(page, 'unlocked'), await readPanel(page, 'locked')];

    assert.deepEqual([locked.sold, locked.verdict, locked.oversoldWidth], [100, 'Sold out exactly', 0]);
    assert.ok(unlocked.sold > 100 && unlocked.oversoldWidth > 0, `sold ${unlocked.sold} with no lock`);
    assert.equal(unlocked.verdict, `Oversold by ${unlocked.sold - 100}`);
    for (const { answered, sold, soldByInstance, waits } of [unlocked, locked]) {
      assert.equal(answered, '1,000 of 1,000');
      assert.ok(soldByInstance.length > 1, 'several instances served the orders');
      assert.equal(soldByInstance.reduce((sum, count) => sum + count), sold);
      assert.ok(waits[0]! <= waits[1]! && waits[1]! <= waits[2]! && waits[2]! > 0, `waits of ${waits.join(', ')} ms`);
    }
    if (screenshot) await page.screenshot({ path: 'docs/sale.png', fullPage: true, animations: 'disabled' });
  },

  async 'the page fits a phone'(page) {
    await page.setViewportSize({ width: 360, height: 700 });
    assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 360);
  },

  async 'the OpenAPI page lists the routes'(page) {
    await page.getByRole('link', { name: 'OpenAPI page' }).click();
    await page.getByText('Order under @Locked').waitFor();
    await page.goBack();
  },
};

const browser = await launchChromium();
const app = new SampleApp({ LOCK_WAIT: '60s' });
try {
  const page = await browser.newPage({ viewport: { width: 1080, height: 700 } });
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  await page.route(
    (url) => url.origin !== app.url,
    (route) => {
      faults.push(`A request left the app: ${route.request().url()}`);
      return route.abort();
    },
  );

  await page.goto((await app.ready()).url);
  for (const [name, check] of Object.entries(CHECKS)) {
    await check(page);
    assert.deepEqual(faults, []);
    console.log(`ok: ${name}`);
  }

  await app.stop();
  await startSale(page, SALE);
  await page.getByRole('alert').getByText('The sale stopped').waitFor();
  console.log('ok: the page says so when the app has gone');
} finally {
  await browser.close();
  await app.stop();
}
