import { expect, test } from '@jest/globals';
import { ChurnMap } from '../../lib/core/runtime/churn-map.js';

test('entries that stay outlive any number that come and go', () => {
  const map = new ChurnMap<number, string>();
  const kept: string[] = [];

  for (let key = 0; key < 20_000; key++) {
    map.set(key, `value ${key}`);
    if (key % 700 === 0) kept.push(`value ${key}`);
    else map.delete(key);
  }

  expect(map.values()).toEqual(kept);
  expect([map.get(700), map.get(701)]).toEqual(['value 700', undefined]);
});
