import { createReadStream, openSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { machineTime } from '../support/clock.js';
import type { Hold } from './history.js';
import type { Held } from './locker.js';

const TICK = 10;
/** A process whose tick takes this long counts as frozen. */
const FROZEN = 100;

type Subject = Omit<Hold, 'from' | 'until' | 'end'>;
type Entry =
  | [type: 'enter', id: number, at: number, subject: Subject]
  | [type: 'left' | 'told' | 'stale', id: number, at: number]
  | [type: 'cools', id: number, cooldown: number]
  /** Every hold that is open in the journal was still trusted at this time. */
  | [type: 'tick', id: 0, at: number];

/** Records the end of one hold. */
export interface Stay {
  leave(): void;
  /** Its release has begun a cooldown. */
  cools(cooldown: number): void;
}

/**
 * A worker's record of its holds. Entries go straight to the kernel, so a kill loses none.
 * Each time is read before the lock is asked whether it holds: a pause between the two can then only shorten a hold.
 */
export class Journal {
  private readonly file: number;
  private readonly open = new Map<number, { lock: Held; signal?: AbortSignal }>();
  private lastId = 0;

  constructor(path: string) {
    this.file = openSync(path, 'a');
    this.scheduleTick();
  }

  enter(lock: Held, subject: Subject): Stay {
    const id = ++this.lastId;
    const at = machineTime();
    if (!isHeld(lock)) {
      this.write(['enter', id, at, subject], ['stale', id, at]);
      return { leave() {}, cools() {} };
    }
    this.write(['enter', id, at, subject]);
    this.open.set(id, { lock });
    return {
      leave: () => {
        const leftAt = machineTime();
        if (this.open.delete(id)) this.write([isHeld(lock) ? 'left' : 'told', id, leftAt]);
      },
      cools: (cooldown) => this.write(['cools', id, cooldown]),
    };
  }

  // A tick vouches for the time at which it was scheduled: any timer that was due by then has fired before this one.
  // The signal has to abort by itself, so it is fetched only once. Only a frozen process may rely on assertHeld().
  // A freeze can also strike inside a tick, so it is measured from the start of one to the start of the next.
  private scheduleTick(lastLook = machineTime()): void {
    const at = machineTime();
    setTimeout(() => {
      const look = machineTime();
      const wasFrozen = look - lastLook > FROZEN;
      for (const [id, hold] of this.open) {
        const isTold = (hold.signal ??= hold.lock.signal).aborted || (wasFrozen && !isHeld(hold.lock));
        if (isTold && this.open.delete(id)) this.write(['told', id, at]);
      }
      if (this.open.size > 0) this.write(['tick', 0, at]);
      this.scheduleTick(look);
    }, TICK).unref();
  }

  private write(...entries: Entry[]): void {
    writeSync(this.file, `${entries.map((entry) => JSON.stringify(entry)).join('\n')}\n`);
  }
}

function isHeld(lock: Held): boolean {
  try {
    lock.assertHeld();
    return true;
  } catch {
    return false;
  }
}

export async function readJournal(path: string): Promise<Hold[]> {
  const holds: Hold[] = [];
  const open = new Map<number, Hold>();
  for await (const line of createInterface({ input: createReadStream(path) })) {
    // A kill can cut the last line short, and then the worker never acted on it.
    if (!line.endsWith(']')) break;
    const [type, id, at, subject] = JSON.parse(line) as Entry;
    if (type === 'enter') {
      const hold: Hold = { ...subject, from: at, until: at, end: 'open' };
      holds.push(hold);
      open.set(id, hold);
    } else if (type === 'cools') {
      holds[id - 1]!.cooldown = at;
    } else if (type === 'tick') {
      for (const hold of open.values()) hold.until = Math.max(hold.until, at);
    } else {
      Object.assign(open.get(id)!, { end: type }, type === 'left' && { until: at });
      open.delete(id);
    }
  }
  return holds;
}
