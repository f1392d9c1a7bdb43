import { invalidValue } from '../../core/api/invalid-value.js';
import { systemClock, type Clock } from '../../core/runtime/clock.js';
import {
  LockStore,
  TOKENS_PER_GRANT,
  type AcquireRequest,
  type AcquireAnswer,
  type Claim,
  type KeyState,
  type LeaseAnswer,
  type StoreClient,
  type StoreConnection,
} from '../../core/store/lock-store.js';
import { PLACE_TTL } from '../../core/store/timing.js';
import { MemoryRecord, type Entry } from './memory-record.js';

type Change<T> = (record: MemoryRecord, time: number) => T;

export interface InMemoryLockStoreOptions {
  /** The time of the store and of every app that uses it, such as a `ManualClock`. Default: the system's. */
  readonly clock?: Clock;
}

/** Locks that really exclude, within one process: for unit tests. Several apps can share one store. */
export class InMemoryLockStore extends LockStore {
  override readonly clock: Clock;
  private readonly records = new Map<string, MemoryRecord>();
  private lastToken = 0;

  constructor({ clock = systemClock }: InMemoryLockStoreOptions = {}) {
    super();
    if (typeof clock?.now !== 'function' || typeof clock.setTimeout !== 'function') {
      throw invalidValue('clock', clock, 'a clock such as new ManualClock()');
    }
    this.clock = clock;
  }

  /** Takes the key from its holders, as a fault in Redis would. Their signals have aborted when this resolves. */
  async simulateLoss(key: string): Promise<void> {
    const holders = this.update(key, (record) => {
      const lost = [...record.holders.values()];
      record.holders.clear();
      for (const holder of lost) holder.wake();
      return lost;
    });
    // A holder whose grant was still on its way had no lease to check at the first call.
    await Promise.resolve();
    for (const holder of holders) holder.wake();
    await Promise.resolve();
  }

  connect(client: StoreClient): StoreConnection {
    const nameOf = (claim: Claim): string => `${client.name}#${claim.id}`;
    const answer = <T>(key: string, done: (value: T) => void, change: Change<T>): void => {
      void Promise.resolve(this.update(key, change)).then(done);
    };
    return {
      ready: () => Promise.resolve(),
      check: () => Promise.resolve(),
      doubt: () => undefined,
      close: () => Promise.resolve(),
      acquire: (request, done) => {
        const wake = (): void => void client.wake(request.key, request.id);
        answer(request.key, done, (record, time) => this.acquire(record, nameOf(request), request, wake, time));
      },
      renew: (claim, ms, done) =>
        answer(claim.key, done, (record, time) => renew(record, nameOf(claim), claim.token, time + ms)),
      release: (claim, linger, done) =>
        answer(claim.key, done, (record, time) => release(record, nameOf(claim), linger, time)),
      inspect: (key, revoke) => new Promise((done) => answer(key, done, (record, time) => inspect(record, revoke, time))),
    };
  }

  private update<T>(key: string, change: Change<T>): T {
    const record = this.records.get(key) ?? new MemoryRecord();
    const time = this.clock.now();
    record.prune(time);
    const result = change(record, time);
    if (record.empty) this.records.delete(key);
    else this.records.set(key, record);
    return result;
  }

  private acquire(
    record: MemoryRecord,
    name: string,
    request: AcquireRequest,
    wake: () => void,
    time: number,
  ): AcquireAnswer {
    const reason = record.conflict(request.kind);
    if (reason) return { status: 'refused', reason };
    const entry: Entry = { name, kind: request.kind, wake, state: 'waiting', token: 0, deadline: time + PLACE_TTL };
    if (!record.holders.has(name)) record.waiters.set(name, entry);
    if (record.holders.get(name)?.state === 'holding' || record.admissible().includes(entry)) {
      record.waiters.delete(name);
      const token = (this.lastToken += TOKENS_PER_GRANT + 1);
      record.holders.set(name, { ...entry, state: 'holding', token, deadline: time + request.leaseMs });
      return { status: 'granted', token };
    }
    if (!request.queue) record.waiters.delete(name);
    return { status: 'busy', holder: '', expiresIn: 0 };
  }
}

function renew(record: MemoryRecord, name: string, token: number, until: number): LeaseAnswer {
  const entry = record.holders.get(name);
  if (entry?.state !== 'holding') return { status: entry?.state === 'revoked' ? 'revoked' : 'gone' };
  entry.token = token;
  entry.deadline = Math.max(entry.deadline, until);
  return { status: 'ok' };
}

function release(record: MemoryRecord, name: string, linger: number, time: number): LeaseAnswer {
  const entry = record.holders.get(name);
  record.waiters.delete(name);
  if (entry?.state === 'holding' && linger > 0) Object.assign(entry, { state: 'lingering', deadline: time + linger });
  else record.holders.delete(name);
  for (const waiter of record.admissible()) void Promise.resolve().then(waiter.wake);
  return { status: entry ? 'ok' : 'gone' };
}

function inspect(record: MemoryRecord, revoke: readonly string[], time: number): KeyState {
  for (const name of revoke) {
    const entry = record.holders.get(name);
    if (entry?.state === 'lingering') release(record, name, 0, time);
    else if (entry) void Promise.resolve().then(Object.assign(entry, { state: 'revoked' }).wake);
  }
  return {
    holders: [...record.holders.values()].map(({ name, token, deadline }) => ({
      name,
      token,
      expiresIn: Math.ceil(deadline - time),
    })),
    waiters: [...record.waiters.keys()],
    foreign: false,
  };
}
