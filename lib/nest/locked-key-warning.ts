import { Logger } from '@nestjs/common';
import type { LockKey } from '../core/api/errors.js';
import { quote } from '../core/api/quote.js';

/** What a template string makes of a missing value or an object, as a whole part between separators. */
const ACCIDENT = /(?<![\p{L}\p{N}])(?:undefined|null)(?![\p{L}\p{N}])|\[object Object\]/u;

/** Makes the check of one method's keys, which warns once at most. The lock is taken all the same. */
export function keyWarning(method: string): (key: LockKey) => void {
  let warned = false;
  const check = (key: unknown): void => {
    if (warned) return;
    const part = typeof key === 'string' && ACCIDENT.exec(key)?.[0];
    if (!part) return;
    warned = true;
    new Logger('Locked').warn(
      `${method} locks the key ${quote(key)}, which has ${part} as a part. Unrelated calls then share one ` +
        'lock, and miss the one that was meant. Check what its key is built from. This is logged only once',
    );
  };
  return (key) => (Array.isArray(key) ? key.forEach(check) : check(key));
}
