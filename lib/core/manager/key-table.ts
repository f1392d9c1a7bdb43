import { newClientName } from '../store/client-name.js';
import { now } from '../runtime/clock.js';
import { detached } from '../runtime/detached.js';
import type { Hold } from '../reentrancy/hold.js';
import { KeyQueue } from '../queue/key-queue.js';
import { LockEvents } from '../api/lock-events.js';
import type { HeldClaim, LockLogger, LockStore, StoreClient, StoreConnection } from '../store/lock-store.js';
import type { Runtime } from '../runtime/runtime.js';
import { TimerHeap } from '../runtime/timer-heap.js';
import { closingError, type LockRequest, type Waiter } from '../queue/waiter.js';

/** The keys that one app instance holds or waits for, and its connection to the store. */
export class KeyTable implements Runtime, StoreClient {
  readonly name = newClientName();
  readonly events: LockEvents;
  readonly deadlines = new TimerHeap(true);
  readonly backgroundTimers = new TimerHeap(false);
  phase: 'open' | 'draining' | 'closing' | 'closed' = 'open';
  private readonly queues = new Map<string, KeyQueue>();
  private opened: StoreConnection | undefined;
  private lastId = 0;
  private work = 0;
  private onIdle: (() => void) | undefined;

  constructor(
    private readonly store: LockStore,
    readonly logger: LockLogger,
    public longestLease: number,
  ) {
    this.events = new LockEvents(logger);
  }

  /** Opens at first use, since a provider's factory may take a lock before the app has started. */
  get connection(): StoreConnection {
    return this.opened ?? this.connect();
  }

  get draining(): boolean {
    return this.phase !== 'open';
  }

  join(key: string, request: LockRequest<Hold>, time: number): Waiter<Hold> | undefined {
    let queue = this.queues.get(key);
    if (!queue) {
      this.queues.set(key, (queue = new KeyQueue(this, key, this.forget)));
      this.workStarted();
    }
    this.longestLease = Math.max(this.longestLease, request.options.ttl);
    return queue.join(request, time);
  }

  nextId(): number {
    return ++this.lastId;
  }

  workStarted(): void {
    this.work++;
  }

  workEnded(): void {
    if (--this.work === 0) this.onIdle?.();
  }

  wake(key: string, id: number): void {
    this.queues.get(key)?.wake(now(), id);
  }

  wakeAll(): void {
    const time = now();
    for (const queue of this.queues.values()) queue.wake(time);
  }

  held(): HeldClaim[] {
    return [...this.queues.values()].flatMap(({ leases }) => leases.toArray());
  }

  /** Turns the waiters away. From now on a caller gets one attempt. */
  drain(): void {
    this.phase = 'draining';
    const time = now();
    for (const queue of this.queues.values()) for (const waiter of queue.waiters.toArray()) waiter.onTimer(time);
  }

  /** Ends every wait and every hold. */
  evict(): void {
    this.phase = 'closed';
    for (const queue of this.queues.values()) {
      for (const waiter of queue.waiters.toArray()) waiter.abort(closingError(queue.key));
      for (const lease of queue.leases.toArray()) lease.lose('the app closed while it was held');
    }
  }

  /** Resolves when no key is in use and no release is on its way. */
  idle(): Promise<void> {
    return new Promise((resolve) => (this.work === 0 ? resolve() : (this.onIdle = resolve)));
  }

  close(): void {
    this.phase = 'closed';
    this.opened?.close();
    this.deadlines.close();
    this.backgroundTimers.close();
    this.events.close();
  }

  private connect(): StoreConnection {
    return (this.opened = detached(() => this.store.connect(this)));
  }

  private readonly forget = (queue: KeyQueue): void => {
    if (this.queues.get(queue.key) !== queue) return;
    this.queues.delete(queue.key);
    this.workEnded();
  };
}
