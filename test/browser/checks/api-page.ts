import assert from 'node:assert/strict';
import type { Check } from '../visit.js';

export function apiPageChecks(check: Check): void {
  check('each route on the OpenAPI page is described, and its example works as given', async (page) => {
    await page.getByRole('link', { name: 'OpenAPI page' }).click();
    await page.getByText('Move money under two locks').waitFor();
    for (const route of await page.locator('.opblock').all()) {
      const name = await route.locator('.opblock-summary-description').innerText();
      await route.locator('.opblock-summary-control').click();
      // The button shows before the route has loaded, and a click on it is lost until then.
      await route.locator('.responses-table .response').first().waitFor();
      await route.getByRole('button', { name: 'Execute' }).click();
      const status = await route.locator('.live-responses-table tbody .response-col_status').innerText();
      assert.match(status, /^20[01]$/, `${name}: ${status}`);
      assert.match(await route.locator('.opblock-description').first().innerText(), /\w.*\.$/, name);
      await route.locator('.opblock-summary-control').click();
    }
  });
}
