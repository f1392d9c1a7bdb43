import type { LockService } from 'nestjs-redis-lock';
import type { FaultProxy } from '../support/proxy.js';
import type { TestServer } from '../support/server.js';
import type { Rig } from './rig.js';

interface TwoApps {
  server: TestServer;
  proxy: FaultProxy;
  /** Reaches the server through the proxy. */
  far: LockService;
  /** Reaches it directly. */
  near: LockService;
  logs: string[];
}

export async function behindProxy(rig: Rig): Promise<TwoApps> {
  const server = await rig.server();
  const proxy = await rig.proxy(server);
  const [far, near] = await Promise.all([rig.app({ redis: proxy.url }), rig.app({ redis: server.url })]);
  // Loads the scripts, so that the first request to meet a fault is the one that the test means.
  await far.locks.withLock('warm-up', (lock) => lock.extend('10s'));
  return { server, proxy, far: far.locks, near: near.locks, logs: far.logs };
}
