import { admits, limitConflict, type Kind } from '../../core/store/lock-store.js';

export interface Entry {
  readonly name: string;
  readonly kind: Kind;
  readonly wake: () => void;
  state: 'waiting' | 'holding' | 'revoked' | 'lingering';
  token: number;
  deadline: number;
}

/** The holders and the queue of one key. It follows the same rules as the record that the Redis script keeps. */
export class MemoryRecord {
  readonly holders = new Map<string, Entry>();
  readonly waiters = new Map<string, Entry>();
  private prunedAt = 0;

  get empty(): boolean {
    return this.holders.size + this.waiters.size === 0;
  }

  prune(time: number): void {
    // Not on every operation, which would make many readers of one key take quadratic time.
    if (time < this.prunedAt + this.holders.size / 100) return;
    this.prunedAt = time;
    for (const entries of [this.holders, this.waiters]) {
      for (const entry of entries.values()) if (entry.deadline <= time) entries.delete(entry.name);
    }
  }

  conflict(kind: Kind): string | undefined {
    for (const entry of [this.holders.values().next().value, ...this.waiters.values()]) {
      const reason = limitConflict(kind, entry?.kind);
      if (reason) return reason;
    }
    return undefined;
  }

  /** The waiters at the head of the queue who could all enter now. */
  admissible(): Entry[] {
    const entries: Entry[] = [];
    let held = this.holders.values().next().value?.kind;
    for (const entry of this.waiters.values()) {
      if (!admits(entry.kind, held, this.holders.size + entries.length)) break;
      held = entry.kind;
      entries.push(entry);
    }
    return entries;
  }
}
