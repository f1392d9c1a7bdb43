// Drives the sample app's pages in Chromium. With --screenshot it also writes docs/sale.png.
import { after, before, describe } from 'node:test';
import { SampleApp } from '../e2e/sample-app.js';
import { accessChecks } from './checks/access.js';
import { apiPageChecks } from './checks/api-page.js';
import { faultChecks } from './checks/faults.js';
import { navigationChecks } from './checks/navigation.js';
import { saleChecks } from './checks/sale.js';
import { launchChromium } from './chromium.js';
import { checksOn } from './visit.js';

const browser = await launchChromium();

describe('the sample app in a browser', () => {
  // A long wait, so that no buyer is told busy on a slow machine.
  const app = new SampleApp({ LOCK_WAIT: '60s' });
  before(() => app.ready());
  after(() => browser.close().finally(() => app.stop()));

  const check = checksOn(browser, app);
  for (const checks of [saleChecks, accessChecks, navigationChecks, apiPageChecks]) checks(check);
  faultChecks(browser);
});
