import { LockBusyError } from '../api/errors.js';
import type { LockOwner } from '../api/lock-info.js';
import { quote } from '../api/quote.js';
import { parseClaimName } from '../store/client-name.js';
import type { Busy } from '../store/lock-store.js';

const KEYS_SHOWN = 5;

export function ownerOf({ holder, label, foreign }: Busy): LockOwner | undefined {
  if (foreign || holder === '') return undefined;
  const { host, pid } = parseClaimName(holder);
  return { host, pid, label };
}

/**
 * `held` are the keys that the caller itself holds, which show a deadlock. The error has no stack, which would mostly
 * show a timer or a socket, and cost three times as much as the attempt.
 */
export function busyError(key: string, busy: Busy, wait: number, held: readonly string[]): LockBusyError {
  const holder = ownerOf(busy);
  const more = held.length > KEYS_SHOWN ? ` and ${held.length - KEYS_SHOWN} more` : '';
  const own = held.length > 0 ? `. The caller holds ${held.slice(0, KEYS_SHOWN).map(quote).join(', ')}${more}` : '';
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', 0);
  const error = new LockBusyError(`is busy: ${reasonFor(busy, holder, wait)}${own}`, { key });
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  error.holder = holder;
  return error;
}

function reasonFor({ foreign, cooling, expiresIn }: Busy, holder: LockOwner | undefined, wait: number): string {
  if (foreign) return "its Redis key holds a foreign value (another library's lock, or data), which is never altered";
  const who = holder ? ` (${holder.label ? `${quote(holder.label)}, ` : ''}pid ${holder.pid} on ${quote(holder.host)})` : '';
  if (cooling) return `it is cooling down for ${expiresIn} ms more, after a success${who}`;
  return `someone else held it for the whole wait of ${wait} ms${who}`;
}
