import { parseClaimName } from '../store/client-name.js';
import { LockBusyError, LockUnavailableError } from '../api/errors.js';
import { closingError, type LockRuntime } from '../instance/lock-runtime.js';
import { checkOneKey } from '../api/lock-key.js';
import type { ListedLock, LockInfo } from '../api/lock-info.js';
import type { KeyState } from '../store/lock-store.js';
import { ANSWER_TIME, INSPECT_POLL } from '../store/timing.js';

export async function inspectLock(runtime: LockRuntime, key: string): Promise<LockInfo> {
  return toInfo(await read(runtime, key, []));
}

export async function* listLocks(runtime: LockRuntime, start: string): AsyncGenerator<ListedLock> {
  if (start !== '') checkOneKey(start);
  if (runtime.phase === 'closed') throw closingError();
  try {
    for await (const states of runtime.connection.list(start)) {
      for (const state of states) yield { key: state.key, ...toInfo(state) };
    }
  } catch (cause) {
    throw new LockUnavailableError(`Locks cannot be listed: ${(cause as Error).message}`, { cause });
  }
}

function toInfo({ holders, waiters, foreign }: KeyState): LockInfo {
  return {
    holders: holders.map(({ name, kind, permits, label, token, heldFor, expiresIn }) => {
      const { host, pid } = parseClaimName(name);
      const holder = { host, pid, label, token, mode: kind === 'read' ? kind : ('write' as const), heldFor, expiresIn };
      return typeof kind === 'number' ? { ...holder, limit: kind, permits } : holder;
    }),
    waiting: new Set(waiters.map((name) => parseClaimName(name).client)).size,
    foreign,
  };
}

/** A revoked holder keeps the key until it has heard so and let go, or until its lease has run out. */
export async function revokeHolders(runtime: LockRuntime, key: string): Promise<void> {
  const { holders, foreign } = await read(runtime, key, []);
  if (foreign) throw new LockBusyError('holds a foreign value, which is never altered. Delete it by hand', { key });
  const targets = new Set(holders.map(({ name }) => name));
  for (let left = [...targets]; left.length > 0;) {
    left = (await read(runtime, key, left)).holders.map(({ name }) => name).filter((name) => targets.has(name));
    if (left.length > 0) await runtime.sleep(INSPECT_POLL);
  }
}

export async function checkStore(runtime: LockRuntime): Promise<void> {
  if (runtime.draining) throw closingError();
  await runtime.connection.check().catch((cause: Error) => {
    throw new LockUnavailableError(`Locks are unavailable: ${cause.message}`, { cause });
  });
}

async function read(runtime: LockRuntime, key: string, revoke: readonly string[]): Promise<KeyState> {
  checkOneKey(key);
  for (const deadline = runtime.clock.now() + ANSWER_TIME; ; await runtime.sleep(INSPECT_POLL)) {
    if (runtime.phase === 'closed') throw closingError(key);
    try {
      return await runtime.connection.inspect(key, revoke);
    } catch (cause) {
      if (runtime.clock.now() < deadline) continue;
      throw new LockUnavailableError(`is unavailable: ${(cause as Error).message}`, { key, cause });
    }
  }
}
