import { type Client, connect } from '../contenders/clients.js';
import type { Contender, Lock, Locks, Open, Section, Target } from '../contenders/contender.js';
import type { Entry } from '../contenders/entries.js';
import { now } from '../harness/clock.js';
import { drive, type Tally, type Window } from '../harness/load.js';
import { serve } from '../harness/serve.js';
import { Sections } from './sections.js';

export type Work =
  | 'own-key'
  | 'own-keys'
  | 'hot-key'
  | 'busy-key'
  | 'semaphore'
  | 'weighted'
  | 'read'
  | 'read-write'
  | 'cooldown'
  | 'transfer';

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
const OWN_KEYS = new Set<Work>(['own-key', 'own-keys', 'cooldown', 'transfer']);

let contender: Contender;
let fleet: Contender[] = [];
let data: Client;
let finishHold: () => void;
let held: Promise<unknown>;

async function openOne({ library, setting }: Entry, target: Target): Promise<Contender> {
  const { open } = (await import(`../contenders/${library}.js`)) as { open: Open };
  return open(target, setting);
}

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
    weighted: ['weighted', sections.occupyMany],
    cooldown: ['cooldown', sections.idle],
    transfer: ['transfer', sections.idle],
    read: ['read', sections.idle],
    'read-write': caller % ONE_WRITER_IN === 0 ? ['exclusive', sections.increment] : ['read', sections.readTwice],
  };
  return plans[work];
}

const api = {
  /** Loads one library alone, so that no other's hooks or code can slow it. */
  async open(entry: Entry, target: Target): Promise<void> {
    contender = await openOne(entry, target);
    data ??= (await connect(target))[0];
  },

  /** Opens more instances of the library, each with connections of its own. */
  async openFleet(entry: Entry, target: Target, size: number): Promise<void> {
    while (fleet.length < size) {
      fleet = [...fleet, ...(await Promise.all(Array.from({ length: Math.min(10, size - fleet.length) }, () => openOne(entry, target))))];
    }
  },

  /** Makes each of them wait for the key, until the process ends. */
  queueFleet(key: string): void {
    for (const { locks } of fleet) void locks.exclusive(key, () => undefined);
  },

  async run(workload: Workload, key: string, counter: string, window: Window): Promise<CheckedTally> {
    const { work, callers, hold = 0, keyLength = 0 } = workload;
    const sections = new Sections(data, counter, hold);
    const operationOf = (caller: number, enter: () => boolean): (() => Promise<unknown>) => {
      const [kind, section] = planOf(work, caller, sections);
      const lock = lockOf(kind);
      const name = OWN_KEYS.has(work) ? `${key}:${caller}:`.padEnd(keyLength, 'k') : key;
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
