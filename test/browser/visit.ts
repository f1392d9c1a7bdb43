import assert from 'node:assert/strict';
import { it } from 'node:test';
import type { Browser, Page } from 'playwright-core';
import type { SampleApp } from '../e2e/sample-app.js';

type Steps = (page: Page) => Promise<void>;
export type Check = (name: string, steps: Steps) => void;

/** Runs `steps` in a fresh tab. A script error fails it, and so does a request to anything but the app. */
export async function visit(browser: Browser, app: SampleApp, steps: Steps): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1080, height: 700 } });
  const faults: string[] = [];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => {
    // The browser itself logs each refused request, which the checks of faults bring about.
    if (message.type() === 'error' && !/status of 5|net::ERR_/.test(message.text())) faults.push(message.text());
  });
  await page.route(
    (url) => url.origin !== app.url,
    (route) => {
      faults.push(`A request left the app: ${route.request().url()}`);
      return route.abort();
    },
  );
  try {
    await page.goto(app.url);
    await steps(page);
    assert.deepEqual(faults, []);
  } finally {
    await page.close();
  }
}

export function checksOn(browser: Browser, app: SampleApp): Check {
  return (name, steps) => void it(name, () => visit(browser, app, steps));
}
