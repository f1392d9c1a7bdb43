import type { Clock, Timeout } from '../../core/runtime/clock.js';

/** One timer for the earliest of several due times. It does not keep the process alive. */
export class Pacer {
  dueAt = Infinity;
  private timeout: Timeout | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onTimer: () => void,
  ) {}

  /** Replaces the due time. */
  set(dueAt: number): void {
    if (dueAt === this.dueAt) return;
    this.timeout?.cancel();
    this.dueAt = dueAt;
    if (dueAt === Infinity) return;
    this.timeout = this.clock.setTimeout(this.fire, Math.max(Math.ceil(dueAt - this.clock.now()), 1));
    this.timeout.unref();
  }

  private readonly fire = (): void => {
    const { dueAt } = this;
    // A timer can be a little early, and the work that it finds not yet due would set the same time again.
    this.dueAt = dueAt - 0.001;
    this.onTimer();
  };
}
