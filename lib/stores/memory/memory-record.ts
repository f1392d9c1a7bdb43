import { admits, type Busy, type Claim, type KeyState, type Kind, type LeaseAnswer } from '../../core/store/lock-store.js';

export interface Entry extends Pick<Claim, 'kind' | 'permits'> {
  readonly name: string;
  readonly wake: () => void;
  readonly since: number;
  state: 'waiting' | 'holding' | 'revoked' | 'lingering';
  label: string | undefined;
  token: number;
  deadline: number;
  ticket?: string;
}

/** The holders and the queue of one key. It follows the same rules as the record that the Redis script keeps. */
export class MemoryRecord {
  readonly waiters = new Map<string, Entry>();
  private readonly holders = new Map<string, Entry>();
  /** Released holds that refuse everyone. They take no permit. */
  private readonly cooldowns = new Map<string, Entry>();
  private taken = 0;
  private prunedAt = 0;

  get empty(): boolean {
    return this.holders.size + this.cooldowns.size + this.waiters.size === 0;
  }

  get cooling(): boolean {
    return this.cooldowns.size > 0;
  }

  prune(time: number): void {
    // Not on every operation, which would make many readers of one key take quadratic time.
    if (time < this.prunedAt + (this.holders.size - 1) / 100) return;
    this.prunedAt = time;
    for (const entries of [this.holders, this.cooldowns, this.waiters]) {
      for (const entry of entries.values()) if (entry.deadline <= time) this.remove(entry.name);
    }
  }

  holds(name: string): boolean {
    return this.holders.get(name)?.state === 'holding';
  }

  hold(entry: Entry): void {
    this.remove(entry.name);
    this.holders.set(entry.name, entry);
    this.taken += entry.permits;
  }

  /** The waiters at the head of the queue who could all enter now. */
  admissible(): Entry[] {
    const entries: Entry[] = [];
    let held: Kind | undefined = this.holders.values().next().value?.kind;
    let { taken } = this;
    for (const entry of this.waiters.values()) {
      if (!admits(entry, held, taken)) break;
      held = entry.kind;
      taken += entry.permits;
      entries.push(entry);
    }
    return entries;
  }

  busy(time: number): Busy {
    const entry = (this.cooling ? this.cooldowns : this.holders).values().next().value;
    const expiresIn = Math.ceil((entry?.deadline ?? time) - time);
    return { status: 'busy', holder: entry?.name ?? '', label: entry?.label, cooling: this.cooling, expiresIn };
  }

  renew(name: string, { token, label }: Claim, until: number): LeaseAnswer {
    const entry = this.holders.get(name);
    if (entry?.state !== 'holding') return { status: entry?.state === 'revoked' ? 'revoked' : 'gone' };
    Object.assign(entry, { token, label, deadline: Math.max(entry.deadline, until) });
    return { status: 'ok' };
  }

  /** With `keepUntil`, the key stays taken until then. */
  release(name: string, keepUntil?: number, cooling = false): LeaseAnswer {
    const entry = this.holders.get(name);
    this.remove(name);
    if (entry?.state === 'holding' && keepUntil !== undefined) {
      const kept: Entry = { ...entry, state: 'lingering', deadline: keepUntil };
      if (cooling) this.cooldowns.set(name, kept);
      else this.hold(kept);
    }
    for (const waiter of this.cooling ? this.waiters.values() : this.admissible()) wakeSoon(waiter);
    return { status: entry ? 'ok' : 'gone' };
  }

  handOver(name: string, ticket: string, deadline: number): LeaseAnswer {
    const entry = this.holders.get(name);
    if (entry?.state !== 'holding') return { status: 'gone' };
    this.remove(name);
    this.hold({ ...entry, name: `${name}t`, state: 'lingering', deadline, ticket });
    return { status: 'ok' };
  }

  /** Removes the hold that is in transit with this ticket, and says whether there was one. */
  redeem(ticket: string): boolean {
    const entry = [...this.holders.values()].find((one) => one.ticket === ticket);
    if (entry) this.remove(entry.name);
    return entry !== undefined;
  }

  revoke(name: string): void {
    const entry = this.holders.get(name) ?? this.cooldowns.get(name);
    if (entry?.state === 'lingering') this.release(name);
    else if (entry) wakeSoon(Object.assign(entry, { state: 'revoked' }));
  }

  dropHolders(): Entry[] {
    const lost = [...this.holders.values(), ...this.cooldowns.values()];
    for (const { name } of lost) this.remove(name);
    return lost;
  }

  state(time: number): KeyState {
    const holders = [...this.holders.values(), ...this.cooldowns.values()].map(({ name, kind, permits, label, token, since, deadline }) => {
      return { name, kind, permits, label, token, heldFor: Math.floor(time - since), expiresIn: Math.ceil(deadline - time) };
    });
    return { holders, waiters: [...this.waiters.keys()], foreign: false };
  }

  private remove(name: string): void {
    this.taken -= this.holders.get(name)?.permits ?? 0;
    for (const entries of [this.holders, this.cooldowns, this.waiters]) entries.delete(name);
  }
}

function wakeSoon({ wake }: Entry): void {
  void Promise.resolve().then(wake);
}
