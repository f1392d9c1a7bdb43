import { afterEach, beforeEach } from '@jest/globals';
import type { LockService } from 'nestjs-redis-lock';
import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import { startApp, type TestApp } from '../support/app.js';

/** Gives each test a new app on a new in-memory store. */
export function useMemoryApp(): { store: InMemoryLockStore; app: TestApp; locks: LockService } {
  const fixture = {} as ReturnType<typeof useMemoryApp>;
  beforeEach(async () => {
    const store = new InMemoryLockStore();
    const app = await startApp({ store, shutdownTimeout: 100 });
    Object.assign(fixture, { store, app, locks: app.locks });
  });
  afterEach(() => fixture.app.close());
  return fixture;
}
