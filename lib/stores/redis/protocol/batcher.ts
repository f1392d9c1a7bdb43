import { setImmediate } from 'node:timers';
import type { Operation } from './operation.js';

/** Gathers the operations of one tick. */
export class Batcher {
  private operations: Operation[] = [];
  /** Whether operations have been coming one at a time. */
  private lone = true;

  constructor(
    private readonly send: (operations: Operation[]) => void,
    private readonly link: { readonly idle: boolean },
  ) {}

  add(operation: Operation): void {
    if (this.operations.push(operation) > 1) return;
    // A busy link can afford to wait for the other callers of this turn of the loop.
    if (!this.link.idle) {
      this.lone = false;
      setImmediate(this.flush);
    } else if (this.lone) this.flush();
    else process.nextTick(this.flushIdle);
  }

  private readonly flushIdle = (): void => {
    this.lone = this.operations.length === 1;
    this.flush();
  };

  private readonly flush = (): void => {
    const { operations } = this;
    this.operations = [];
    this.send(operations);
  };
}
