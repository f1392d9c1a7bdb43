import { invalidValue } from './invalid-value.js';
import type { LockKey } from './errors.js';

/** What the store's own keys begin with, after the prefix. */
export const RESERVED = '__roster__';

const MAX_BYTES = 4096;
const MAX_KEYS = 1000;

export function checkOneKey(key: unknown): asserts key is string {
  if (typeof key !== 'string' || key === '') throw invalidValue('A lock key', key, 'a non-empty string');
  if (key.length > MAX_BYTES / 3 && (key.length > MAX_BYTES || Buffer.byteLength(key) > MAX_BYTES)) {
    throw invalidValue('A lock key', key, `at most ${MAX_BYTES} bytes (4 KiB); hash a longer name`);
  }
  if (key.startsWith(RESERVED)) throw invalidValue('A lock key', key, `a name that does not begin with ${RESERVED}`);
  // Every lone surrogate reaches Redis as U+FFFD, so two different names could share a lock.
  if (!key.isWellFormed()) throw invalidValue('A lock key', key, 'well-formed Unicode, with no lone surrogate');
}

export function checkKey(key: unknown): asserts key is LockKey {
  if (!Array.isArray(key)) return checkOneKey(key);
  if (key.length === 0 || key.length > MAX_KEYS) {
    throw invalidValue('The number of keys in one lock', key.length, `from 1 to ${MAX_KEYS}`);
  }
  for (const one of key) checkOneKey(one);
}
