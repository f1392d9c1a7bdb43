/** Every peer's lease and longest wait, in ms, where it has no default or is tuned: the same as ours. */
export const LEASE = 10_000;
export const WAIT = 10_000;

export const PERMITS = 10;
export const WEIGHT = 3;
export const COOLDOWN = 1000;

export const severalKeys = (key: string): string[] => [`${key}:a`, `${key}:b`, `${key}:c`];

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Target {
  readonly kind: 'single' | 'cluster' | 'quorum';
  readonly nodes: readonly [Address, ...Address[]];
}

/** An empty setting is the library's defaults. */
export interface Setting {
  /** ioredis's `enableAutoPipelining`. */
  readonly pipelined?: boolean;
  /** Milliseconds between attempts. */
  readonly retry?: number;
  /** redlock-universal's `performance: 'lean'`. */
  readonly lean?: boolean;
  /** node-redisson's `eventAdapter: 'streams'`. */
  readonly streams?: boolean;
  /** Ours through `@Locked`, in place of `withLock`. */
  readonly decorator?: boolean;
  /** Our `prefix`, to share keys with a peer. */
  readonly prefix?: string;
}

export type Section = () => Promise<void> | void;

/** Acquires, runs the section, and waits for the release. */
export type Lock = (key: string, section: Section) => Promise<unknown>;

export interface Locks {
  readonly exclusive: Lock;
  /** One attempt. On a busy key it resolves without running the section. */
  readonly once?: Lock;
  readonly read?: Lock;
  /** With `PERMITS` holders. */
  readonly semaphore?: Lock;
  /** With `WEIGHT` of those permits. */
  readonly weighted?: Lock;
  /** On a new key that begins with this one, which then stays taken for `COOLDOWN`. */
  readonly cooldown?: Lock;
  /** Hands the lock over and takes it up again, before the section. */
  readonly transfer?: Lock;
  /** On `severalKeys(key)`. */
  readonly several?: Lock;
}

export interface Contender {
  readonly locks: Locks;
  isBusy(error: unknown): boolean;
}

export type Open = (target: Target, setting: Setting) => Promise<Contender>;

/** Turns a lock that rejects when busy into `Locks.once`. */
export const ignoringBusy =
  (lock: Lock, isBusy: Contender['isBusy']): Lock =>
  (key, section) =>
    lock(key, section).catch((error: unknown) => {
      if (!isBusy(error)) throw error;
    });
