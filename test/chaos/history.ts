import type { Mode } from './workload.js';

// Every time is machineTime(), which all processes share.

/** One stay inside a lock. */
export interface Hold {
  worker: number;
  job: string;
  mode: Mode;
  limit?: number;
  permits?: number;
  /** For a lock that was resumed: the tokens of the holder who handed it over. */
  resumes?: Record<string, number>;
  /** For how long after `until` the key has to refuse everyone. */
  cooldown?: number;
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

/** A time in which Redis was serving, so that none of these jobs may go without an entry for longer than `limit`. */
export interface Uptime {
  fault: string;
  from: number;
  until: number;
  limit: number;
  jobs: string[];
}

export interface FaultRecord {
  name: string;
  /** What a combined fault drew. */
  details: string[];
  from: number;
  until: number;
}

export interface History {
  holds: Hold[];
  writes: Write[];
  demands: Demand[];
  uptimes: Uptime[];
  faults: FaultRecord[];
}
