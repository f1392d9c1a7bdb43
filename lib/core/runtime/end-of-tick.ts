/** Calls `fn` once the promise callbacks that are due, and all that those lead to, have run. No I/O comes before it. */
export function atEndOfTick(fn: () => void): void {
  queueMicrotask(() => process.nextTick(fn));
}
