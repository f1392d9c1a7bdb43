import { type Client, connect } from '../contenders/clients.js';
import type { Contender, Lock, Locks, Open, Section, Target } from '../contenders/contender.js';
import type { Entry } from '../contenders/entries.js';
import { now } from '../harness/clock.js';
import { drive, type Tally, type Window } from '../harness/load.js';
import { serve } from '../harness/serve.js';
import { Sections } from './sections.js';

export type Work = 'own-key' | 'own-keys' | 'hot-key' | 'busy-key' | 'semaphore' | 'read' | 'read-write';

export interface Workload {
  readonly work: Work;
  /** In each process. */
  readonly callers: number;
  /** Milliseconds of sleep inside the lock. */
  readonly hold?: number;
  readonly keyLength?: number;
}

export interface CheckedTally extends Tally {
  readonly increments: number;
  readonly intrusions: number;
}

const ONE_WRITER_IN = 10;

let contender: Contender;
let data: Client;
let finishHold: () => void;
let held: Promise<unknown>;

function lockOf(kind: keyof Locks): Lock {
  const lock = contender.locks[kind];
  if (!lock) throw new Error(`it has no ${kind} lock`);
  return lock;
}

function planOf(work: Work, caller: number, sections: Sections): [keyof Locks, Section] {
  const plans: Record<Work, [keyof Locks, Section]> = {
    'own-key': ['exclusive', sections.idle],
    'own-keys': ['several', sections.idle],
    'hot-key': ['exclusive', sections.increment],
    'busy-key': ['once', sections.intrude],
    semaphore: ['semaphore', sections.occupy],
    read: ['read', sections.idle],
    'read-write': caller % ONE_WRITER_IN === 0 ? ['exclusive', sections.increment] : ['read', sections.readTwice],
  };
  return plans[work];
}

const api = {
  /** Loads one library alone, so that no other's hooks or code can slow it. */
  async open({ library, setting }: Entry, target: Target): Promise<void> {
    const { open } = (await import(`../contenders/${library}.js`)) as { open: Open };
    contender = await open(target, setting);
    data ??= (await connect(target))[0];
  },

  async run(workload: Workload, key: string, counter: string, window: Window): Promise<CheckedTally> {
    const { work, callers, hold = 0, keyLength = 0 } = workload;
    const sections = new Sections(data, counter, hold);
    const operationOf = (caller: number, enter: () => boolean): (() => Promise<unknown>) => {
      const [kind, section] = planOf(work, caller, sections);
      const lock = lockOf(kind);
      const name = work === 'own-key' || work === 'own-keys' ? `${key}:${caller}:`.padEnd(keyLength, 'k') : key;
      const inside: Section = () => (enter() ? section() : undefined);
      return () => lock(name, inside);
    };
    const tally = await drive({ callers, operationOf, isBusy: contender.isBusy }, window);
    return { ...tally, increments: sections.increments, intrusions: sections.intrusions };
  },

  /** Takes the key and keeps it until `leave`. Resolves to the time of entry. */
  enter(key: string): Promise<number> {
    return new Promise((entered, failed) => {
      let inside = false;
      const section: Section = () => {
        inside = true;
        entered(now());
        return new Promise((resolve) => (finishHold = resolve));
      };
      const attempt = (): Promise<unknown> =>
        contender.locks.exclusive(key, section).catch((error: unknown) => {
          if (inside || !contender.isBusy(error)) throw error;
          return attempt();
        });
      held = attempt();
      held.catch(failed);
    });
  },

  /** Resolves, once the key is released, to the time at which the section ended. */
  async leave(): Promise<number> {
    const left = now();
    finishHold();
    await held;
    return left;
  },

  /** One attempt, given back at once. Resolves to whether it got in. */
  async probe(key: string): Promise<boolean> {
    let entered = false;
    await lockOf('once')(key, () => void (entered = true));
    return entered;
  },
};

export type LockWorker = typeof api;

serve(api);
