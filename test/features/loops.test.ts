import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import type { LockOptions } from 'nestjs-redis-lock';
import { expectUnder, type Rig, scenario } from '../faults/rig.js';
import { Child } from '../support/child.js';
import { gate } from '../support/gate.js';
import { waitFor } from '../support/wait-for.js';
import type { LooperCommands } from './looper-main.js';

/** A lease that is left to run out fails every test here. */
const KINDS: Record<string, LockOptions> = { 'an exclusive lock': { ttl: '10m' }, 'the only permit': { ttl: '10m', limit: 1 } };

async function startLooper(rig: Rig, redis: string): Promise<Child<LooperCommands>> {
  const looper = new Child<LooperCommands>('features/looper-main.js');
  rig.defer(() => looper.kill());
  await looper.call('boot', { redis });
  return looper;
}

for (const [kind, options] of Object.entries(KINDS)) {
  scenario(`a caller that loops on ${kind} leaves no key taken when it stops, or when its process ends`, async (rig) => {
    const server = await rig.server();
    const [looper, { locks }] = await Promise.all([startLooper(rig, server.url), rig.app({ redis: server.url })]);
    for (const ending of ['idle', 'close'] as const) {
      const rival = { isDone: false };
      const looping = looper.call('loopUntilKept', 'job', options, ending).finally(() => (rival.isDone = true));
      while (!rival.isDone) await locks.withLock('job', options, () => sleep(2));
      await looping;

      if (ending === 'close') expect(await looper.exited).toBe(0);
      await waitFor(async () => (await server.admin.exists('lock:job')) === 0);
    }
  });

  scenario(`a caller that loops on ${kind} does not starve another process`, async (rig) => {
    const server = await rig.server();
    const [looper, { locks }] = await Promise.all([startLooper(rig, server.url), rig.app({ redis: server.url })]);
    looper.call('loopForever', 'job', options).catch(() => {});
    const waits: number[] = [];
    // Only a turn in which the looper kept its lease counts.
    await waitFor(async () => {
      const [before, askedAt] = [await looper.call('earlyReturns'), performance.now()];
      const waited = await locks.withLock('job', options, () => sleep(2, performance.now() - askedAt));
      const again = performance.now();
      const waitedAgain = await locks.withLock('job', options, () => performance.now() - again);
      if ((await looper.call('earlyReturns')) > before) waits.push(Math.max(waited, waitedAgain));
      return waits.length === 10;
    }, 60_000);
    expectUnder(500, { 'the longest wait': Math.max(...waits) });
  });

  scenario(`an uncontended call on ${kind} awaits its release, however it loops and whatever came before`, async (rig) => {
    const server = await rig.server();
    const proxy = await rig.proxy(server);
    const [locks, rival] = await rig.pair({ redis: proxy.url }, { redis: server.url });
    const first = await rival.acquire('job', options);
    const lastWork = gate();
    const looping = (async () => {
      for (let round = 0; round < 50; round++) await locks.withLock('job', options, () => {});
      // The turn that began with the wait is over by now.
      await locks.withLock('job', options, () => sleep(20));
      await locks.withLock('job', options, () => {});
      await locks.withLock('job', options, () => {
        proxy.holdRequests();
        lastWork.open();
      });
      return 'returned';
    })();
    await waitFor(async () => (await rival.inspect('job')).waiting === 1);
    await first.release();

    await lastWork.opened;
    expect(await Promise.race([looping, sleep(100, 'still waiting')])).toBe('still waiting');
    proxy.heal();
    await looping;
    expect((await rival.inspect('job')).holders).toEqual([]);
  });
}
