import { setImmediate } from 'node:timers';
import type { LockBusyError } from '../api/errors.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import type { Hold } from '../queue/hold.js';
import type { LockRequest, Waiter } from '../queue/waiter.js';
import { detached } from '../runtime/detached.js';
import { List, type Linked } from '../runtime/list.js';
import type { Listeners } from './listeners.js';

/** Decides where a call goes for a key. */
export interface Router {
  /** The hold that the call may enter now, if any. */
  holdFor(key: string): Hold | undefined;
  /** Enters that hold or queues for the key. Returns the waiter if there is a wait. */
  send(key: string, hold: Hold | undefined, request: LockRequest<Hold>, time?: number): Waiter<Hold> | undefined;
}

/** Something that can change a route, and then runs its listeners. */
interface Trigger {
  readonly listeners: Listeners;
}

/** The requests that are routed on the next turn of the event loop, unless they are awaited first. */
const due = new List<RoutedRequest>();
let scheduled = false;

function onNextTurn(): void {
  scheduled = false;
  for (const request of due.toArray()) request.routeNow();
}

/** A request that may become entitled to a hold while it waits. It then moves there, and keeps its deadline. */
export class RoutedRequest implements LockRequest<Hold>, Linked<RoutedRequest> {
  previous: RoutedRequest | undefined;
  next: RoutedRequest | undefined;
  readonly options: ResolvedOptions;
  readonly since: number;
  private target: Hold | undefined;
  private waiter: Waiter<Hold> | undefined;
  private done = false;
  /** While it is among the due: when it was made. */
  private madeAt: number | undefined;

  constructor(
    private readonly router: Router,
    private readonly key: string,
    private readonly request: LockRequest<Hold>,
    private readonly triggers: readonly Trigger[],
  ) {
    this.options = request.options;
    this.since = request.since;
    for (const { listeners } of triggers) listeners.add(this.route);
  }

  /** Gives the caller the rest of this turn of the event loop to await the call, so that re-entry sends no command. */
  routeSoon(time: number): void {
    this.madeAt = time;
    due.push(this);
    if (!scheduled) detached(() => setImmediate(onNextTurn));
    scheduled = true;
  }

  routeNow(): void {
    this.leaveDue();
    this.route();
  }

  readonly route = (): void => {
    if (this.done) return;
    const hold = this.router.holdFor(this.key);
    if (this.waiter && (!hold || hold === this.target)) return;
    this.waiter?.withdraw();
    this.target = hold;
    // A call that is awaited at once re-enters as of its start. The lease is checked again before its work runs.
    this.waiter = this.router.send(this.key, hold, this, hold && this.madeAt);
  };

  grant(hold: Hold, time: number): void {
    this.finish();
    this.request.grant(hold, time);
  }

  reject(error: unknown): void {
    this.finish();
    this.request.reject(error);
  }

  busyError(key: string): LockBusyError | undefined {
    return this.request.busyError?.(key);
  }

  heldKeys(): readonly string[] {
    return this.request.heldKeys();
  }

  private leaveDue(): void {
    if (this.madeAt !== undefined) due.remove(this);
    this.madeAt = undefined;
  }

  private finish(): void {
    this.done = true;
    this.leaveDue();
    for (const { listeners } of this.triggers) listeners.delete(this.route);
  }
}
