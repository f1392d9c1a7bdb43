import type { LockHandle } from 'nestjs-redis-lock';
import { type ModuleOptions, startApp, type TestApp } from '../../support/app.js';
import { serve } from '../../support/child.js';
import { machineTime } from '../../support/clock.js';

type Options = Parameters<TestApp['locks']['acquire']>[1] & { extendTo?: string };

interface Loss {
  at: number;
  reason: string;
}

/** By prefix, since one process plays the holder for several apps. */
const apps = new Map<string, { app: TestApp; locks: Map<string, LockHandle>; losses: Record<string, Loss> }>();

const commands = {
  async boot(options: ModuleOptions): Promise<void> {
    apps.set(options.prefix!, { app: await startApp(options), locks: new Map(), losses: {} });
  },

  /** Returns the token. */
  async hold(prefix: string, key: string, { extendTo, ...options }: Options): Promise<number> {
    const { app, locks, losses } = apps.get(prefix)!;
    const lock = await app.locks.acquire(key, options);
    locks.set(key, lock);
    lock.signal.addEventListener('abort', () => (losses[key] = { at: machineTime(), reason: lock.signal.reason.message }));
    if (extendTo) await lock.extend(extendTo);
    return lock.token;
  },

  /** By key, with the `machineTime()` at which the holder was told. */
  losses: (prefix: string): Record<string, Loss> => apps.get(prefix)!.losses,

  /** The keys for which `assertHeld()` passes. */
  held(prefix: string): string[] {
    return [...apps.get(prefix)!.locks].flatMap(([key, lock]) => {
      try {
        lock.assertHeld();
        return [key];
      } catch {
        return [];
      }
    });
  },

  async release(prefix: string): Promise<void> {
    await Promise.all([...apps.get(prefix)!.locks.values()].map((lock) => lock.release()));
  },
};

export type HolderCommands = typeof commands;

serve(commands);
