import type { LockBusyError } from '../api/errors.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import type { Hold } from '../queue/hold.js';
import type { LockRequest, Waiter } from '../queue/waiter.js';
import type { Listeners } from './listeners.js';

/** Decides where a call goes for a key. */
export interface Router {
  /** The hold that the call may enter now, if any. */
  holdFor(key: string): Hold | undefined;
  /** Enters that hold or queues for the key. Returns the waiter if there is a wait. */
  send(key: string, hold: Hold | undefined, request: LockRequest<Hold>): Waiter<Hold> | undefined;
}

/** Something that can change a route, and then runs its listeners. */
interface Trigger {
  readonly listeners: Listeners;
}

/** A request that may become entitled to a hold while it waits. It then moves there, and keeps its deadline. */
export class RoutedRequest implements LockRequest<Hold> {
  readonly options: ResolvedOptions;
  readonly since: number;
  private target: Hold | undefined;
  private waiter: Waiter<Hold> | undefined;
  private done = false;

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

  readonly route = (): void => {
    if (this.done) return;
    const hold = this.router.holdFor(this.key);
    if (this.waiter && (!hold || hold === this.target)) return;
    this.waiter?.withdraw();
    this.target = hold;
    this.waiter = this.router.send(this.key, hold, this);
  };

  grant(hold: Hold, time?: number): void {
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

  private finish(): void {
    this.done = true;
    for (const { listeners } of this.triggers) listeners.delete(this.route);
  }
}
