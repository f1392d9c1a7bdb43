import { invalidValue } from '../../core/api/invalid-value.js';
import { systemClock, type Clock } from '../../core/runtime/clock.js';
import {
  isInUse,
  LockStore,
  TOKENS_PER_GRANT,
  TOKENS_PER_PERMIT,
  type AcquireRequest,
  type AcquireAnswer,
  type Claim,
  type Granted,
  type ListedKey,
  type StoreClient,
  type StoreConnection,
} from '../../core/store/lock-store.js';
import { PLACE_TTL } from '../../core/store/timing.js';
import { MemoryRecord, type Entry } from './memory-record.js';

type Change<T> = (record: MemoryRecord, time: number) => T;

const GONE = { status: 'gone' } as const;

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
    const holders = this.update(key, (record) => record.dropHolders());
    for (const holder of holders) holder.wake();
    // A holder whose grant was still on its way had no lease to check at the first call.
    await Promise.resolve();
    for (const holder of holders) holder.wake();
    await Promise.resolve();
  }

  connect(client: StoreClient): StoreConnection {
    const nameOf = (claim: Claim): string => `${client.name}#${claim.id}`;
    const entryFor = (claim: Claim, since: number): Entry => {
      const { key, id, kind, permits, label } = claim;
      const wake = (): void => void client.wake(key, id);
      return { name: nameOf(claim), kind, permits, label, wake, since, state: 'waiting', token: 0, deadline: since + PLACE_TTL };
    };
    const answer = <T>(key: string, done: (value: T) => void, change: Change<T>): void => {
      void Promise.resolve(this.update(key, change)).then(done);
    };
    return {
      ready: () => Promise.resolve(),
      check: () => Promise.resolve(),
      doubt: () => undefined,
      close: () => Promise.resolve(),
      acquire: (request, done) =>
        answer(request.key, done, (record, time) => this.acquire(record, entryFor(request, time), request)),
      renew: (claim, ms, done) => answer(claim.key, done, (record, time) => record.renew(nameOf(claim), claim, time + ms)),
      release: (claim, linger, done) =>
        answer(claim.key, done, (record, time) => record.release(nameOf(claim), linger ? time + linger : undefined, claim.cooling)),
      handOver: (claim, ticket, ms, done) => answer(claim.key, done, (record, time) => record.handOver(nameOf(claim), ticket, time + ms)),
      takeOver: (claim, ticket, ms, done) =>
        answer(claim.key, done, (record, time) => (record.redeem(ticket) ? this.grant(record, entryFor(claim, time), ms) : GONE)),
      inspect: async (key, revoke) =>
        this.update(key, (record, time) => {
          for (const name of revoke) record.revoke(name);
          return record.state(time);
        }),
      list: (start) => this.list(start),
    };
  }

  private async *list(start: string): AsyncGenerator<ListedKey[]> {
    for (const key of this.records.keys()) {
      const state = key.startsWith(start) && this.update(key, (record, time) => record.state(time));
      if (state && isInUse(state)) yield [{ key, ...state }];
    }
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

  private acquire(record: MemoryRecord, entry: Entry, { leaseMs, queue }: AcquireRequest): AcquireAnswer {
    if (record.cooling) return record.busy(entry.since);
    if (record.holds(entry.name)) return this.grant(record, entry, leaseMs);
    record.waiters.set(entry.name, entry);
    if (record.admissible().includes(entry)) return this.grant(record, entry, leaseMs);
    if (!queue) record.waiters.delete(entry.name);
    return record.busy(entry.since);
  }

  private grant(record: MemoryRecord, entry: Entry, ms: number): Granted {
    const token = (this.lastToken += TOKENS_PER_GRANT + 1);
    record.hold({ ...entry, state: 'holding', token, deadline: entry.since + ms });
    return { status: 'granted', token, spares: typeof entry.kind === 'number' ? TOKENS_PER_PERMIT : 0 };
  }
}
