import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { detached } from './detached.js';

/** The time and the timers of one app instance. Tests inject their own. */
export interface Clock {
  /** Milliseconds, never going back. */
  now(): number;
  /** Calls `fn` once, after at least `ms` milliseconds, outside any request or hold. */
  setTimeout(fn: () => void, ms: number): Timeout;
}

/** A pending call. It keeps the process alive unless `unref` was called last. */
export interface Timeout {
  cancel(): void;
  ref(): void;
  unref(): void;
}

export const systemClock: Clock = {
  now,
  setTimeout(fn, ms) {
    const timer = detached(() => setTimeout(fn, ms));
    return { cancel: () => clearTimeout(timer), ref: () => void timer.ref(), unref: () => void timer.unref() };
  },
};

const STEP = 50;
const wallClock = Date.now;

/** The wall clock less the monotonic one, as last seen. */
let gap = wallClock() - performance.now();
let origin = gap;

/**
 * Milliseconds since about the epoch, never going back. The monotonic clock stops while the machine is suspended,
 * so forward steps of the wall clock count too: at worst that ends a lease early.
 */
export function now(): number {
  const monotonic = performance.now();
  return Math.abs(wallClock() - monotonic - gap) < STEP ? origin + monotonic : afterStep();
}

/** Reads both clocks again, since a pause between two readings looks like a step. */
function afterStep(): number {
  const before = performance.now();
  const wall = wallClock();
  const after = performance.now();
  if (after - before < 1) {
    const step = wall - after - gap;
    gap += step;
    if (step > STEP / 2) origin += step;
  }
  return origin + after;
}
