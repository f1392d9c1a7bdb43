import assert from 'node:assert/strict';
import { it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser, Page } from 'playwright-core';
import { SampleApp } from '../../e2e/sample-app.js';
import { startServer, type TestServer } from '../../support/server.js';
import { waitFor } from '../../support/wait-for.js';
import { button, LONG_SALE, midSale, results, runSale, SHORT_SALE, startSale } from '../sale-page.js';
import { visit } from '../visit.js';

async function assertCutShort(page: Page, verdict: string): Promise<void> {
  const { unlocked, locked } = await results(page);
  assert.deepEqual([unlocked.verdict, unlocked.left, locked.verdict], [verdict, '–', 'Not run']);
  assert.notEqual(unlocked.state, 'good');
}

/** Brings about `fault` in the middle of the locked sale. */
async function lockedVerdictAfter(page: Page, fault: () => Promise<unknown>): Promise<string> {
  await startSale(page, { stock: 3_000, buyers: 3_000 });
  await midSale(page, 'locked');
  await fault();
  const { locked } = await results(page);
  assert.equal(locked.state, 'bad');
  return locked.verdict;
}

export function faultChecks(browser: Browser): void {
  /** Each check gets an app and a Redis of its own to break. */
  function check(name: string, steps: (page: Page, app: SampleApp, redis: TestServer) => Promise<void>): void {
    it(name, async () => {
      const redis = await startServer();
      const app = new SampleApp({ INSTANCES: '2', REDIS_URL: redis.url, LOCK_WAIT: '3s' });
      try {
        await visit(browser, await app.ready(), (page) => steps(page, app, redis));
      } finally {
        await app.stop();
        await redis.stop();
      }
    });
  }

  check('Stop ends the sale on the page and in the app', async (page, _, redis) => {
    await startSale(page, LONG_SALE);
    await midSale(page);
    await button(page, 'Stop').click();
    await assertCutShort(page, 'Stopped');
    const [orders] = await redis.admin.keys('orders:*');
    const sold = () => redis.admin.hlen(orders!);
    await waitFor(async () => (await sold()) === (await sleep(500).then(sold)));
    assert.ok((await sold()) < LONG_SALE.buyers);
  });

  check('Redis stops in mid-sale: the verdict names it, on either side', async (page, _, redis) => {
    assert.equal(await lockedVerdictAfter(page, () => redis.kill()), 'Failed: Redis did not answer');
    await startSale(page);
    await assertCutShort(page, 'Failed: Redis did not answer');
  });

  check('Redis freezes in mid-sale: the verdict names it', async (page, _, redis) => {
    await startSale(page, LONG_SALE);
    await midSale(page);
    redis.freeze();
    await assertCutShort(page, 'Failed: Redis did not answer').finally(() => redis.thaw());
  });

  check('the sale vanishes from Redis: the verdict names it', async (page, _, redis) => {
    await startSale(page, LONG_SALE);
    await midSale(page);
    await redis.admin.del(await redis.admin.keys('sale:*'));
    await assertCutShort(page, 'Failed: Redis lost the sale');
  });

  check('the app freezes in mid-sale: the time limit ends it, and a new sale works', async (page, app) => {
    await page.clock.install();
    await startSale(page, LONG_SALE);
    await midSale(page);
    app.signalAll('SIGSTOP');
    try {
      // Answers that were already on their way start the time limit afresh.
      await waitFor(() => page.clock.fastForward(15_000).then(() => button(page, 'Run the sale').isEnabled()));
    } finally {
      app.signalAll('SIGCONT');
    }
    await assertCutShort(page, 'Failed: timed out');
    assert.equal((await runSale(page, SHORT_SALE)).locked.verdict, 'Sold out exactly');
  });

  check('Ctrl-C in mid-sale: a plain message on the page, and a clean exit', async (page, app) => {
    const printed = app.output;
    assert.equal(await lockedVerdictAfter(page, async () => app.signalAll('SIGINT')), 'Failed: the app stopped');
    assert.equal(await Promise.race([app.exited, sleep(10_000, 'still running', { ref: false })]), 0);
    assert.equal(app.output, `${printed}\nStopping the sample app…\n`);

    await startSale(page);
    await assertCutShort(page, 'Failed: the app stopped');
  });
}
