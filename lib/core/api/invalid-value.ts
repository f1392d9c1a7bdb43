import { inspect } from 'node:util';
import { LockUsageError } from './errors.js';

/** The error for a bad value: it names the value, briefly and on one line, and says what would be right. */
export function invalidValue(name: string, value: unknown, expected: string): LockUsageError {
  const shown = inspect(value, { depth: -1, maxStringLength: 60, breakLength: Infinity });
  return new LockUsageError(`${name} must be ${expected}, but is ${shown}`);
}
