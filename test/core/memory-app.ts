import { afterEach, beforeEach } from '@jest/globals';
import type { LockService } from 'nestjs-redis-lock';
import { InMemoryLockStore, ManualClock } from 'nestjs-redis-lock/testing';
import { startApp, type TestApp } from '../support/app.js';

interface MemoryApp {
  store: InMemoryLockStore;
  clock: ManualClock;
  app: TestApp;
  locks: LockService;
  /** Resolves when the clock has been advanced that far. */
  delay(ms: number): Promise<void>;
}

/** Gives each test a new app on a new in-memory store, whose time stands still until the test advances it. */
export function useMemoryApp(): MemoryApp {
  const fixture = {} as MemoryApp;
  beforeEach(async () => {
    const clock = new ManualClock();
    const store = new InMemoryLockStore({ clock });
    const app = await startApp({ store, shutdownTimeout: 100 });
    const delay = (ms: number): Promise<void> => new Promise((resolve) => clock.setTimeout(resolve, ms));
    Object.assign(fixture, { store, clock, app, locks: app.locks, delay });
  });
  afterEach(() => Promise.all([fixture.app.close(), fixture.clock.advance('10s')]));
  return fixture;
}
