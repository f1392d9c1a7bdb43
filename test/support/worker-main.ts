import { Redis } from 'ioredis';
import type { LockHandle, LockService } from 'nestjs-redis-lock';
import { type ModuleOptions, startApp, type TestApp } from './app.js';
import { serve } from './child.js';
import { machineTime } from './clock.js';

type Key = Parameters<LockService['acquire']>[0];
type Options = Parameters<LockService['acquire']>[1];

/** A lock that the worker holds. Times are `machineTime()`. */
export interface Hold {
  id: number;
  token: number;
  acquiredAt: number;
}

export interface CounterJob {
  /** The server and the Redis key of the counter. */
  url: string;
  counter: string;
  /** The lock to take; with none, the updates race. */
  key?: Key;
  options?: Options;
  callers: number;
  rounds: number;
}

let app: TestApp;
const holds: { lock: LockHandle; abortedAt?: number }[] = [];

function keep(lock: LockHandle): Hold {
  const hold: (typeof holds)[number] = { lock };
  lock.signal.addEventListener('abort', () => (hold.abortedAt = machineTime()));
  return { id: holds.push(hold) - 1, token: lock.token, acquiredAt: machineTime() };
}

const commands = {
  boot: async (options: ModuleOptions): Promise<void> => void (app = await startApp(options)),
  acquire: async (key: Key, options?: Options): Promise<Hold> => keep(await app.locks.acquire(key, options)),
  async tryAcquire(key: Key, options?: Options): Promise<Hold | null> {
    const lock = await app.locks.tryAcquire(key, options);
    return lock && keep(lock);
  },
  resume: async (receipt: string): Promise<Hold> => keep(await app.locks.resume(receipt)),
  release: ({ id }: Hold): Promise<void> => holds[id]!.lock.release(),
  assertHeld: ({ id }: Hold): void => holds[id]!.lock.assertHeld(),
  /** When the hold's signal aborted, or null. */
  abortedAt: ({ id }: Hold): number | null => holds[id]!.abortedAt ?? null,
  inspect: (key: string) => app.locks.inspect(key),
  forceRelease: (key: string): Promise<void> => app.locks.forceRelease(key),
  logs: (): string[] => app.logs,

  /** Adds to a counter by GET and SET. Returns each value written, with the token that it was written under. */
  async increment({ url, counter, key, options = {}, callers, rounds }: CounterJob) {
    const data = new Redis(url);
    const writes: { value: number; token?: number }[] = [];
    const update = async (lock?: LockHandle): Promise<void> => {
      const value = Number(await data.get(counter)) + 1;
      await data.set(counter, value);
      writes.push({ value, token: lock?.token });
    };
    const caller = async (): Promise<void> => {
      for (let round = 0; round < rounds; round++) await (key ? app.locks.withLock(key, options, update) : update());
    };
    await Promise.all(Array.from({ length: callers }, caller)).finally(() => data.disconnect());
    return writes;
  },

  /** Closes the app. The process then exits by itself, unless something was left open. */
  async close(): Promise<void> {
    await app.close();
    process.channel?.unref();
  },
};

export type WorkerCommands = typeof commands;

serve(commands);
