import { setTimeout as sleep } from 'node:timers/promises';
import { now } from './clock.js';
import { Hang } from './failures.js';
import { type Figures, percentiles, sum } from './statistics.js';

/** Callers start at random within this many ms, or those of a polling lock would all poll in step. */
const STAGGER = 50;
/** After the window, this many ms in which no caller returns make a hang. */
const STALL = 2000;

/** The measured stretch, on the shared clock. The load runs from now, so the time before `start` warms it up. */
export interface Window {
  readonly start: number;
  readonly end: number;
}

export interface Load {
  readonly callers: number;
  /** Gives a caller its operation. That calls `enter` when its wait is over, and skips its work if told false. */
  operationOf(caller: number, enter: () => boolean): () => Promise<unknown>;
  /** A caller that is told busy asks again, and its wait goes on. Giving up early thus improves no figure. */
  isBusy(error: unknown): boolean;
}

export interface Tally {
  /** Operations that ended inside the window. */
  readonly completed: number;
  /** Every wait that overlaps the window, from its beginning. One still open at the window's end is cut there. */
  readonly waits: number[];
  /** Microseconds of this process's CPU for one operation. */
  readonly cpu: number;
}

/** Runs callers in closed loops until the window ends. */
export async function drive(load: Load, { start, end }: Window): Promise<Tally> {
  const waits: number[] = [];
  const cpuBefore = process.cpuUsage();
  let completed = 0;
  let operations = 0;
  let lastReturn = end;

  async function loop(caller: number): Promise<void> {
    let entered = Infinity;
    const operation = load.operationOf(caller, () => (entered = now()) < end);
    await sleep(Math.random() * Math.min(STAGGER, Math.max(0, start - now())));
    for (let asked = now(); asked < end; ) {
      entered = Infinity;
      try {
        await operation();
      } catch (error) {
        if (!load.isBusy(error)) throw error;
        if (now() < end) continue;
      }
      const done = now();
      const waitEnd = Math.min(entered, done, end);
      if (waitEnd >= start) waits.push(waitEnd - asked);
      if (done >= start && done < end) completed++;
      operations++;
      asked = done;
    }
    lastReturn = now();
  }

  let watch: NodeJS.Timeout | undefined;
  const stalled = new Promise<never>((_, reject) => {
    const check = (): unknown => now() - lastReturn > STALL && reject(new Hang('callers still waited for a free lock'));
    watch = setInterval(check, STALL / 8);
  });
  const loops = Promise.all(Array.from({ length: load.callers }, (_, caller) => loop(caller)));
  await Promise.race([loops, stalled]).finally(() => clearInterval(watch));
  const { user, system } = process.cpuUsage(cpuBefore);
  return { completed, waits, cpu: (user + system) / Math.max(1, operations) };
}

export function figuresOf(tallies: readonly Tally[], { start, end }: Window): Figures {
  const completed = sum(tallies.map((tally) => tally.completed));
  return {
    rate: (1000 * completed) / (end - start),
    cpu: sum(tallies.map((tally) => tally.cpu * tally.completed)) / Math.max(1, completed),
    ...percentiles(tallies.flatMap((tally) => tally.waits)),
  };
}
