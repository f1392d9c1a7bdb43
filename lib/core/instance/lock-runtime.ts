import { LockUnavailableError } from '../api/errors.js';
import { LockEvents } from '../api/lock-events.js';
import { ChurnMap } from '../runtime/churn-map.js';
import { systemClock, type Clock } from '../runtime/clock.js';
import { detached } from '../runtime/detached.js';
import { TimerHeap } from '../runtime/timer-heap.js';
import { newClientName } from '../store/client-name.js';
import type { HeldClaim, LockLogger, LockStore, StoreClient, StoreConnection } from '../store/lock-store.js';
import { LoopWatch } from './loop-watch.js';
import { TraceBudget } from './trace-budget.js';

/** A key that this app instance holds or waits for. */
export interface ActiveKey {
  /** Makes one claim, or every claim, ask the store again. False if that claim has ended. */
  wake(time: number, id?: number): boolean;
  held(): HeldClaim[];
  /** Lets each waiter see that the app is closing. */
  drain(time: number): void;
  /** Ends every wait and every hold. */
  evict(): void;
}

export function closingError(key?: string): LockUnavailableError {
  const subject = key === undefined ? 'Locks are' : 'is';
  return new LockUnavailableError(`${subject} unavailable: the app is closing`, { key });
}

/** What the queues, leases and handles of one app instance share: its store, its clock and its keys. */
export class LockRuntime implements StoreClient {
  readonly name = newClientName();
  readonly clock: Clock;
  readonly events: LockEvents;
  /** Waiters' deadlines. A caller is owed an answer, so these keep the process alive. */
  readonly deadlines: TimerHeap;
  /** Polls, renewals and retries. */
  readonly backgroundTimers: TimerHeap;
  readonly loopWatch = new LoopWatch();
  readonly traces: TraceBudget;
  /** The ids of the claims that are taking over a lock. No queue knows them yet, but they have not ended. */
  readonly resuming = new Set<number>();
  private readonly keys = new ChurnMap<string, ActiveKey>();
  private state: 'open' | 'draining' | 'closing' | 'closed' = 'open';
  private opened: StoreConnection | undefined;
  private lastId = 0;
  private work = 0;
  private onIdle: (() => void) | undefined;

  constructor(
    private readonly store: LockStore,
    readonly logger: LockLogger,
  ) {
    this.clock = store.clock ?? systemClock;
    this.traces = new TraceBudget(this.clock);
    this.events = new LockEvents(logger);
    this.deadlines = new TimerHeap(true, this.clock);
    this.backgroundTimers = new TimerHeap(false, this.clock);
  }

  /** Opens at first use, since a provider's factory may take a lock before the app has started. */
  get connection(): StoreConnection {
    return this.opened ?? this.connect();
  }

  /** `draining`: a caller gets one attempt. `closing`: only holders get even that. `closed`: nobody does. */
  get phase(): LockRuntime['state'] {
    return this.state;
  }

  get draining(): boolean {
    return this.state !== 'open';
  }

  activeKey(key: string): ActiveKey | undefined {
    return this.keys.get(key);
  }

  addKey(key: string, active: ActiveKey): void {
    this.keys.set(key, active);
    this.workStarted();
  }

  removeKey(key: string, active: ActiveKey): void {
    if (this.keys.get(key) !== active) return;
    this.keys.delete(key);
    this.workEnded();
  }

  nextId(): number {
    return ++this.lastId;
  }

  /** Counts a key in use or a release on its way, which closing waits for. */
  workStarted(): void {
    this.work++;
  }

  workEnded(): void {
    if (--this.work === 0) this.onIdle?.();
  }

  /** Resolves after `ms`, or as soon as the signal aborts. It keeps the process alive. */
  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = (): void => {
        timeout.cancel();
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const timeout = this.clock.setTimeout(wake, ms);
      signal?.addEventListener('abort', wake);
    });
  }

  wake(key: string, id: number): boolean {
    return this.keys.get(key)?.wake(this.clock.now(), id) || this.resuming.has(id);
  }

  wakeAll(): void {
    const time = this.clock.now();
    for (const key of this.keys.values()) key.wake(time);
  }

  held(): HeldClaim[] {
    return this.keys.values().flatMap((key) => key.held());
  }

  /** Turns the waiters away, and gives the holders `timeout` to finish. */
  drain(timeout: number): void {
    if (this.draining) return;
    this.state = 'draining';
    const time = this.clock.now();
    for (const key of this.keys.values()) key.drain(time);
    this.deadlines.at(time + timeout, () => this.evict());
  }

  /** Ends every wait and every hold. */
  evict(): void {
    this.state = 'closed';
    for (const key of this.keys.values()) key.evict();
  }

  /** Closes the connection once no key is in use and no release is on its way. Call it once. */
  async close(): Promise<void> {
    if (this.state !== 'closed') this.state = 'closing';
    await new Promise<void>((resolve) => (this.work === 0 ? resolve() : (this.onIdle = resolve)));
    this.state = 'closed';
    await this.opened?.close();
    this.deadlines.close();
    this.backgroundTimers.close();
    this.events.close();
  }

  private connect(): StoreConnection {
    return (this.opened = detached(() => this.store.connect(this)));
  }
}
