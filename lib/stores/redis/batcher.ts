import { setImmediate } from 'node:timers';
import type { Operation } from './operation.js';

/** Gathers the operations of one tick. */
export class Batcher {
  private operations: Operation[] = [];

  constructor(
    private readonly send: (operations: Operation[]) => void,
    private readonly link: { readonly idle: boolean },
  ) {}

  add(operation: Operation): void {
    if (this.operations.push(operation) > 1) return;
    // An idle link sends at once. A busy one can afford to wait for the other callers of this turn of the loop.
    if (this.link.idle) process.nextTick(this.flush);
    else setImmediate(this.flush);
  }

  private readonly flush = (): void => {
    const { operations } = this;
    this.operations = [];
    this.send(operations);
  };
}
