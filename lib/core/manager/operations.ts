import { setTimeout as sleep } from 'node:timers/promises';
import { parseClaimName } from '../store/client-name.js';
import { now } from '../runtime/clock.js';
import { LockBusyError, LockUnavailableError } from '../api/errors.js';
import type { KeyTable } from './key-table.js';
import { checkOneKey } from '../api/lock-key.js';
import type { KeyState, LockInfo } from '../store/lock-store.js';
import { ANSWER_TIME, closingError } from '../queue/waiter.js';

const POLL = 50;

export async function inspectLock(table: KeyTable, key: string): Promise<LockInfo> {
  const { holders, waiters } = await read(table, key, []);
  return {
    holders: holders.map(({ name, token, expiresIn }) => {
      const { host, pid } = parseClaimName(name);
      return { host, pid, token, expiresIn };
    }),
    waiting: new Set(waiters.map((name) => parseClaimName(name).client)).size,
  };
}

/** A revoked holder keeps the key until it has heard so and let go, or until its lease has run out. */
export async function revokeHolders(table: KeyTable, key: string): Promise<void> {
  const { holders, foreign } = await read(table, key, []);
  if (foreign) throw new LockBusyError('holds a foreign value, which is never altered. Delete it by hand', { key });
  const targets = new Set(holders.map(({ name }) => name));
  for (let left = [...targets]; left.length > 0;) {
    left = (await read(table, key, left)).holders.map(({ name }) => name).filter((name) => targets.has(name));
    if (left.length > 0) await sleep(POLL);
  }
}

export async function checkStore(table: KeyTable): Promise<void> {
  if (table.draining) throw closingError();
  await table.connection.check().catch((cause: Error) => {
    throw new LockUnavailableError(`Locks are unavailable: ${cause.message}`, { cause });
  });
}

async function read(table: KeyTable, key: string, revoke: readonly string[]): Promise<KeyState> {
  checkOneKey(key);
  for (const deadline = now() + ANSWER_TIME; ; await sleep(POLL)) {
    if (table.phase === 'closed') throw closingError(key);
    try {
      return await table.connection.inspect(key, revoke);
    } catch (cause) {
      if (now() < deadline) continue;
      throw new LockUnavailableError(`is unavailable: ${(cause as Error).message}`, { key, cause });
    }
  }
}
