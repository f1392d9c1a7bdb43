/** Who holds a lock. */
export interface LockOwner {
  readonly host: string;
  readonly pid: number;
  readonly label: string | undefined;
}

export interface LockHolder extends LockOwner {
  readonly token: number;
  readonly mode: 'write' | 'read';
  /** For a semaphore: its limit, and how many permits this holder has. */
  readonly limit?: number;
  readonly permits?: number;
  /** Milliseconds since the grant. */
  readonly heldFor: number;
  /** Milliseconds until the lease runs out, unless it is renewed. */
  readonly expiresIn: number;
}

export interface LockInfo {
  readonly holders: readonly LockHolder[];
  /** How many app instances wait for the key. */
  readonly waiting: number;
  /** The Redis key has a value that is not one of our locks, such as another library's. It counts as held. */
  readonly foreign: boolean;
}

export interface ListedLock extends LockInfo {
  readonly key: string;
}
