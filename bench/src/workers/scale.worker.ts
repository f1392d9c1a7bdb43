import { setMaxListeners } from 'node:events';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { LockHandle, LockService } from '../../../lib/index.js';
import type { Target } from '../contenders/contender.js';
import type { Entry } from '../contenders/entries.js';
import { library } from '../contenders/library.js';
import { boot } from '../contenders/ours.js';
import { now } from '../harness/clock.js';
import { serve } from '../harness/serve.js';

/** How the waiters leave the queue. */
export type Ending = 'enter' | 'time out' | 'abort';

const CALLERS = 200;
const nothing = async (): Promise<void> => undefined;

let locks: LockService;
let endWait: () => Promise<number>;

function heap(): number {
  // What a weak reference held goes only in a second collection.
  gc!();
  gc!();
  return process.memoryUsage().heapUsed;
}

/** Runs `task` for each index below `count`, `CALLERS` at a time. */
async function share(count: number, task: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const caller = async (): Promise<void> => {
    while (next < count) await task(next++);
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
}

const api = {
  async open(_entry: Entry, target: Target): Promise<void> {
    ({ service: locks } = await boot(target));
    // Compiled code and grown buffers are then part of the heap that is counted as the start.
    await share(20_000, (index) => locks.withLock(`warm-up:${index}`, nothing));
  },

  /** Takes `count` locks, holds them all for `duration` ms, and releases them. */
  async holdMany(count: number, duration: number): Promise<{ lost: number; bytes: number; stall: number }> {
    const handles: LockHandle[] = [];
    const before = heap();
    const delays = monitorEventLoopDelay({ resolution: 1 });
    delays.enable();
    await share(count, async (index) => handles.push(await locks.acquire(`held:${count}:${index}`)));
    await sleep(duration);
    // The forced collection below is a stall of our own making.
    delays.disable();
    const bytes = (heap() - before) / count;
    let lost = 0;
    await share(count, (index) =>
      handles[index]!.release().catch((error: unknown) => {
        if (!(error instanceof library.LockLostError)) throw error;
        lost++;
      }),
    );
    return { lost, bytes, stall: delays.max / 1e6 };
  },

  /** Queues `count` callers on a key that is held elsewhere. Those that time out all do so `patience` ms from now. */
  async queue(key: string, count: number, ending: Ending, patience: number): Promise<{ time: number; bytes: number }> {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const signal = ending === 'abort' ? controller.signal : undefined;
    const before = heap();
    const began = now();
    const deadline = ending === 'time out' ? began + patience : Infinity;
    let entered = 0;
    const section = async (): Promise<void> => void entered++;
    const expected = (error: unknown): void => {
      if (signal ? error !== signal.reason : !(error instanceof library.LockBusyError)) throw error;
    };
    const waiters = Array.from({ length: count }, () =>
      locks.withLock(key, { wait: Math.max(1, deadline - now()), signal }, section).catch(expected),
    );
    await setImmediate();
    const time = now() - began;
    const bytes = (heap() - before) / count;
    const ended = Promise.all(waiters).then(now);

    endWait = async () => {
      const from = ending === 'time out' ? deadline : now();
      controller.abort();
      const until = await ended;
      if (entered !== (ending === 'enter' ? count : 0)) throw new Error(`${entered} of ${count} waiters entered`);
      return until - from;
    };
    return { time, bytes };
  },

  /** Resolves to the ms from the release, deadline or abort until the last waiter is gone. */
  endWait: (): Promise<number> => endWait(),

  /** Resolves to the bytes by which the heap grew. */
  async churn(count: number): Promise<number> {
    const before = heap();
    await share(count, (index) => locks.withLock(`churn:${index}`, nothing));
    return heap() - before;
  },

  /** Leaves `count` keys taken for a minute, with nothing to renew. */
  leaveHeld: (count: number): Promise<void> =>
    share(count, async (index) => (await locks.acquire(`listed:${index}`)).handOver('1m')),

  /** Lists them twice: for the time, and for the most that the heap grows on the way. */
  async list(): Promise<{ found: number; time: number; bytes: number }> {
    const began = now();
    let found = 0;
    for await (const { holders } of locks.list('listed:')) found += holders.length;
    const time = now() - began;
    const before = heap();
    let bytes = 0;
    let seen = 0;
    for await (const { holders } of locks.list('listed:')) {
      if ((seen += holders.length) % 10_000 === 0) bytes = Math.max(bytes, heap() - before);
    }
    return { found, time, bytes };
  },

  /** Takes `key`, and resolves to the re-entries a second under it. */
  reenter(key: string, count: number): Promise<number> {
    return locks.withLock(key, async () => {
      const began = now();
      for (let entry = 0; entry < count; entry++) await locks.withLock(key, nothing);
      return (1000 * count) / (now() - began);
    });
  },
};

export type ScaleWorker = typeof api;

serve(api);
