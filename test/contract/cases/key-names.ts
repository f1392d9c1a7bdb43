import { expect, test } from '@jest/globals';
import { expectHeld, freshKey, queued, type Site } from '../site.js';

/** Names that a hash tag, a separator, a pattern, an encoding or a plain object could confuse. */
const NAMES = [
  ['{', '}', '{}', '{a}', '{a}b', '{}x{y}', '{}a}b', '}{', '{{a}b}'],
  [' ', 'a', 'A', 'a ', ' a', 'a b', 'a\n', 'a\r\nb', 'a\tb', '\0', 'a\0b'],
  ['a:b', 'a|b', 'a,b', 'a;b', '*', 'a*', '%s', '%', '\\', '"', "'", '["a"]', '0', '00', '-1', 'lock:', 'lock:a'],
  ['\u00e9', 'e\u0301', '库存', 'مخزون', '🔒', '\ufffd', '__proto__', 'constructor', 'k'.repeat(4096)],
].flat();

export function keyNames(site: Site): void {
  test.concurrent('odd names all lock, and no two share a lock', async () => {
    const locks = await Promise.all(NAMES.map((name, index) => site[index % 2 ? 'a' : 'b'].locks.tryAcquire(name)));
    expect(NAMES.filter((_, index) => locks[index] === null)).toEqual([]);
    await Promise.all(NAMES.map((name) => expectHeld(site, name)));
    await Promise.all(locks.map((lock) => lock!.release()));
    await using all = await site.a.locks.acquire(NAMES);
    expect(NAMES.map((name) => all.tokenOf(name)).every(Number.isSafeInteger)).toBe(true);
  });

  test.concurrent('a waiter on an odd name is served', async () => {
    const key = `{} 库存\r\n|,:\0 ${freshKey()}`;
    const lock = await site.a.locks.acquire(key);
    const waiter = site.b.locks.withLock(key, async ({ token }) => token);
    await queued(site, key);
    await lock.release();
    expect(await waiter).toBeGreaterThan(lock.token);
  });
}
