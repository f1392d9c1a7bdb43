import assert from 'node:assert/strict';
import { button, field, fillForm, midSale, results, runSale, SHORT_SALE, startSale } from '../sale-page.js';
import type { Check } from '../visit.js';

const MARKUP = '<img src=x onerror=alert(1)><b>"秒杀" & /?#%</b>';

export function saleChecks(check: Check): void {
  check('names with markup stay text', async (page) => {
    for (const panel of Object.values(await runSale(page, { product: MARKUP, buyers: 50, buyerName: MARKUP }))) {
      assert.deepEqual([panel.product, panel.sold], [MARKUP, 50]);
      assert.deepEqual(panel.latestBuyers.map((name) => name.replace(/ \d+$/, '')), [MARKUP, MARKUP, MARKUP]);
    }
    assert.equal(await page.locator('img, bdi *').count(), 0);
  });

  check('with as many items as buyers, the verdict checks the stock that is left', async (page) => {
    const { unlocked, locked } = await runSale(page, { stock: 300, buyers: 300 });
    assert.ok(Number(unlocked.left) > 0, `${unlocked.left} left with no lock`);
    assert.deepEqual([unlocked.sold, unlocked.state], [300, 'bad']);
    assert.equal(unlocked.verdict, `Wrong stock count: ${unlocked.left} left, not 0`);
    assert.deepEqual([locked.sold, locked.left, locked.state, locked.verdict], [300, '0', 'good', 'Sold out exactly']);
  });

  check('a lone buyer leaves the count right on both sides, and the page says why', async (page) => {
    const { unlocked, locked } = await runSale(page, { buyers: 1 });
    for (const { left, verdict } of [unlocked, locked]) {
      assert.deepEqual([left, verdict], ['99', 'Stock count is right']);
    }
    assert.match(unlocked.why, /No two purchases happened to overlap/);
  });

  check('the sale oversells with no lock, sells out exactly with @Locked, and says why', async (page) => {
    await startSale(page);
    await midSale(page, 'locked');
    const { unlocked, locked } = await results(page);
    const oversoldWidth = async (side: string) => (await page.locator(`#${side} .oversold`).boundingBox())!.width;

    assert.deepEqual([locked.sold, locked.verdict, await oversoldWidth('locked')], [100, 'Sold out exactly', 0]);
    assert.equal(locked.outcomes, '100 bought one · 900 came too late');
    assert.match(locked.why, /one order at a time/);
    assert.ok(unlocked.sold > 100 && (await oversoldWidth('unlocked')) > 0, `sold ${unlocked.sold} with no lock`);
    assert.equal(unlocked.verdict, `Oversold by ${unlocked.sold - 100}`);
    assert.match(unlocked.why, /read the same stock count/);
    for (const { answered, sold, soldByInstance, waits } of [unlocked, locked]) {
      assert.equal(answered, '1,000 of 1,000');
      assert.ok(soldByInstance.length > 1, 'several instances served the orders');
      assert.equal(soldByInstance.reduce((sum, count) => sum + count), sold);
      assert.ok(waits[0]! <= waits[1]! && waits[1]! <= waits[2]! && waits[2]! > 0, `waits of ${waits.join(', ')} ms`);
    }
    if (process.argv.includes('--screenshot')) {
      await page.screenshot({ path: 'docs/sale.png', fullPage: true, animations: 'disabled' });
    }
  });

  check('each side of each run has its own SKU', async (page) => {
    const sales = new Set<string>();
    page.on('request', (request) => request.method() === 'PUT' && sales.add(request.url()));
    await runSale(page, SHORT_SALE);
    await runSale(page, SHORT_SALE);
    assert.equal(sales.size, 4);
  });

  check('a blank name is refused at its field, in the words of the form', async (page) => {
    const blanks = [
      ["Buyers' name", { buyerName: '  ' }, 'Enter a name for the buyers.'],
      ["Buyers' name", { buyerName: '' }, 'Enter a name for the buyers.'],
      ['Product', { product: ' ' }, "Enter a product's name."],
    ] as const;
    for (const [label, choices, message] of blanks) {
      assert.equal((await runSale(page, choices)).unlocked.verdict, 'Ready');
      const focused = field(page, label).and(page.locator(':focus'));
      assert.equal(await focused.evaluate((input: HTMLInputElement) => input.validationMessage), message);
    }
    assert.equal((await runSale(page, SHORT_SALE)).locked.verdict, 'Sold out exactly');
  });

  check('the panels follow the form before a run, and a stock of -0 is shown as 0', async (page) => {
    await fillForm(page, { product: 'Hats', stock: '-0', buyers: 5 });
    const { product, stock, answered } = (await results(page)).locked;
    assert.deepEqual([product, stock, answered], ['Hats', '0', '0 of 5']);
    await button(page, 'Run the sale').click();
    assert.equal((await results(page)).locked.left, '0');
    assert.doesNotMatch(await page.locator('main').innerText(), /-0/);
  });
}
