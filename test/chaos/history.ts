import type { Mode } from './workload.js';

// Every time is machineTime(), which all processes share.

/** One stay inside a lock. */
export interface Hold {
  worker: number;
  job: string;
  mode: Mode;
  limit?: number;
  /** The token of each key. */
  tokens: Record<string, number>;
  from: number;
  /** The last time at which the holder is known to have been inside, and not told of a loss. */
  until: number;
  /** `stale` was already lost on entry, so it was never trusted. `open` is how a killed worker leaves it. */
  end: 'left' | 'told' | 'stale' | 'open';
}

/** A write that the register accepted. Each should be one more than the last on its key. */
export interface Write {
  key: string;
  token: number;
  value: number;
}

/** From `since`, nothing excuses any of these workers from entering a lock of each of these jobs. */
export interface Demand {
  fault: string;
  since: number;
  workers: number[];
  jobs: string[];
}

export interface FaultRecord {
  name: string;
  /** Which server fault a combined fault drew. */
  detail?: string;
  from: number;
  until: number;
}

export interface History {
  holds: Hold[];
  writes: Write[];
  demands: Demand[];
  faults: FaultRecord[];
}
