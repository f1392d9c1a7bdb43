import { atEndOfTick } from '../runtime/end-of-tick.js';

/** Finds the callers that loop: those who ask for a key again in the tick in which their last call on it returned. */
export class LoopWatch {
  private readonly keys = new Set<string>();

  returned(key: string): void {
    if (this.keys.size === 0) atEndOfTick(() => this.keys.clear());
    this.keys.add(key);
  }

  loops(key: string): boolean {
    return this.keys.size > 0 && this.keys.has(key);
  }
}
