import assert from 'node:assert/strict';
import { fillForm, LONG_SALE, midSale, results, runSale, SHORT_SALE } from '../sale-page.js';
import type { Check } from '../visit.js';

/** Runs in the page: the figures that take more than one line. */
function brokenFigures(): string[] {
  return [...document.querySelectorAll('dt, dd, .sold, .stock, .left, .answered, li b')]
    .filter((figure) => {
      const range = document.createRange();
      range.selectNodeContents(figure);
      return range.getClientRects().length > 1 || range.getBoundingClientRect().right > innerWidth;
    })
    .map((figure) => figure.textContent);
}

/** Runs in the page: the WCAG contrast of each text with the backgrounds that are painted behind it. */
function contrasts(): { text: string; ratio: number }[] {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true })!;
  const luminanceAfter = (colours: string[]) => {
    for (const colour of colours) Object.assign(canvas, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const linear = (value: number) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = Array.from(canvas.getImageData(0, 0, 1, 1).data, (byte) => linear(byte / 255));
    return 0.2126 * red! + 0.7152 * green! + 0.0722 * blue! + 0.05;
  };
  const backgrounds = (node: Element | null): string[] =>
    node ? [...backgrounds(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  return [...document.querySelectorAll('body *')]
    .filter((node) => [...node.childNodes].some((child) => child instanceof Text && child.data.trim()))
    .map((node) => {
      const ratio = luminanceAfter(backgrounds(node)) / luminanceAfter([getComputedStyle(node).color]);
      return { text: node.textContent, ratio: Math.max(ratio, 1 / ratio) };
    });
}

export function accessChecks(check: Check): void {
  check('at 320 px no figure wraps, and nothing scrolls sideways', async (page) => {
    await page.setViewportSize({ width: 320, height: 700 });
    const longest = { product: 'W'.repeat(100), buyerName: 'W'.repeat(100), stock: 1_000_000_000, buyers: 100 };
    for (const choices of [SHORT_SALE, longest]) {
      await runSale(page, choices);
      assert.deepEqual(await page.evaluate(brokenFigures), []);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
    }
  });

  check('the keyboard alone runs and stops a sale, and keeps its focus', async (page) => {
    const focused = () => page.locator(':focus').allTextContents();
    await fillForm(page, SHORT_SALE);
    for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
    assert.equal((await results(page)).locked.verdict, 'Sold out exactly');
    assert.deepEqual(await focused(), ['Run the sale']);

    await fillForm(page, LONG_SALE);
    for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
    await midSale(page);
    // The second Enter on the same button must not start a second sale.
    for (const key of ['Enter', 'Tab', 'Enter']) await page.keyboard.press(key);
    assert.equal((await results(page)).unlocked.verdict, 'Stopped');
    assert.deepEqual(await focused(), ['Stop']);
  });

  check('every text has a contrast of at least 4.5:1, in light and in dark', async (page) => {
    const texts = [];
    for (const ran of [false, true]) {
      if (ran) await runSale(page, SHORT_SALE);
      for (const colorScheme of ['light', 'dark'] as const) {
        await page.emulateMedia({ colorScheme });
        texts.push(...(await page.evaluate(contrasts)));
      }
    }
    assert.ok(texts.some(({ text }) => text.startsWith('Oversold')));
    assert.deepEqual(texts.filter(({ ratio }) => !(ratio >= 4.5)), []);
  });
}
