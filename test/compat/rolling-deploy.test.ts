import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { LockBusyError, LockLostError, type LockService } from 'nestjs-redis-lock';
import { POLL } from '../../lib/core/store/timing.js';
import { Rig, scenario } from '../faults/rig.js';
import type { ModuleOptions } from '../support/app.js';
import { machineTime } from '../support/clock.js';
import { startCluster } from '../support/cluster.js';
import type { TestServer } from '../support/server.js';
import { startPrimary, startQuorum } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';
import type { Worker } from '../support/worker.js';
import { buildRelease, describeWithRelease, startOldWorker } from './release.js';

const LABEL = 'Pay #7; 100% "sure"\nh w 1 é';
const READ = { mode: 'read' } as const;

describeWithRelease('beside release 74e2f7b', () => {
  const shared = new Rig();
  let server: TestServer;
  let old: Worker;
  let locks: LockService;
  let other: LockService;

  async function startOld(rig: Rig, options: ModuleOptions): Promise<Worker> {
    const worker = await startOldWorker(options);
    rig.defer(() => worker.kill());
    return worker;
  }

  const oldEnters = async (key: string, options = {}) => {
    const hold = await old.call('tryAcquire', key, options);
    if (hold) await old.call('release', hold);
    return hold !== null;
  };
  const waiting = (key: string, count = 1) => waitFor(async () => (await locks.inspect(key)).waiting === count);

  beforeAll(async () => {
    [server] = await Promise.all([shared.server(), buildRelease()]);
    [old, [locks, other]] = await Promise.all([startOld(shared, { redis: server.url }), shared.pair({ redis: server.url })]);
    // The release grants nothing on a server that has only just started.
    await old.call('release', await old.call('acquire', 'warm-up', { ttl: 500 }));
    await waitFor(() => oldEnters('warm-up'));
  }, 90_000);
  afterAll(() => shared.end());

  test('the old worker really runs the release', async () => {
    expect(await old.call('inspect', 'free')).toEqual({ holders: [], waiting: 0 });
    expect(await locks.inspect('free')).toEqual({ holders: [], waiting: 0, foreign: false });
  });

  for (const [name, start] of Object.entries({ 'one primary': startPrimary, 'a Cluster': startCluster, 'a quorum': startQuorum })) {
    scenario(`old and new exclude each other on ${name}, and tokens rise across them`, async (rig) => {
      const topology = await rig.own<Awaited<ReturnType<typeof start>>>(start());
      const workers = await Promise.all([startOld(rig, topology.options), rig.worker(topology.options)]);
      const job = { url: server.url, counter: name, key: 'counter', callers: 3, rounds: 40, options: { ttl: 2000, wait: 30_000 } };
      await Promise.all(workers.map(async (worker) => worker.call('release', await worker.call('acquire', 'counter', job.options))));

      const written = await Promise.all([
        workers[0].call('increment', job),
        workers[1].call('increment', { ...job, options: { ...job.options, label: LABEL } }),
      ]);

      const writes = written.flatMap((own, by) => own.map((write) => ({ ...write, by }))).sort((a, b) => a.value - b.value);
      expect(writes.map(({ value }) => value)).toEqual(Array.from({ length: 240 }, (_, index) => index + 1));
      expect(writes.filter(({ token }, index) => index > 0 && token! <= writes[index - 1].token!)).toEqual([]);
      expect(writes.filter(({ by }, index) => index > 0 && by !== writes[index - 1].by).length).toBeGreaterThan(3);

      const { locks: current } = await rig.app(topology.options);
      await current.withLock('cooling', { cooldown: '1m' }, () => {});
      await (await current.acquire('in transit')).handOver('1m');
      for (const key of ['cooling', 'in transit']) expect(await workers[0].call('tryAcquire', key)).toBeNull();
    });
  }

  describe('what the release stored', () => {
    test.concurrent.each([
      ['write', {}, { mode: 'write' }],
      ['read', READ, READ],
      ['permit', { limit: 12 }, { limit: 12, permits: 1 }],
    ])('opens as a %s lock, which keeps a writer out until its release', async (key, options, shown) => {
      const hold = await old.call('acquire', key, options);
      const holder = { host: hostname(), pid: old.pid, label: undefined };
      expect((await locks.inspect(key)).holders).toMatchObject([{ ...holder, ...shown, token: hold.token }]);
      await expect(locks.acquire(key, { wait: 0 })).rejects.toMatchObject({ holder });

      await old.call('release', hold);
      expect(await locks.withLock(key, ({ token }) => token)).toBeGreaterThan(hold.token);
    });

    test.concurrent('keeps its minHold, is listed, and can be freed by force', async () => {
      await old.call('release', await old.call('acquire', 'stored:kept', { minHold: '1m' }));
      const hold = await old.call('acquire', 'stored:held');
      const listed: string[] = [];
      for await (const { key } of locks.list('stored:')) listed.push(key);
      expect(listed.sort()).toEqual(['stored:held', 'stored:kept']);
      expect(await locks.tryAcquire('stored:kept')).toBeNull();

      await Promise.all(listed.map((key) => locks.forceRelease(key)));
      expect(await old.call('abortedAt', hold)).not.toBeNull();
      expect(await locks.tryAcquire(listed)).not.toBeNull();
    });
  });

  describe('an old instance', () => {
    test.concurrent('stays out of a semaphore that weights have filled, whoever came first and whoever wrote last', async () => {
      const first = await old.call('acquire', 'weights', { limit: 4, ttl: 900 });
      const heavy = await locks.acquire('weights', { limit: 4, permits: 2 });
      await other.acquire('weights', { limit: 4 });
      expect(await oldEnters('weights', { limit: 4 })).toBe(false);
      const before = await server.admin.get('lock:weights');
      await waitFor(async () => (await server.admin.get('lock:weights')) !== before);
      expect(await oldEnters('weights', { limit: 4 })).toBe(false);

      await old.call('release', first);
      expect(await other.tryAcquire('weights', { limit: 4, permits: 2, reentrant: false })).toBeNull();
      await heavy.release();
      expect(await oldEnters('weights', { limit: 4 })).toBe(true);
    });

    test.concurrent('does not overtake a large request that waits', async () => {
      const first = await old.call('acquire', 'large', { limit: 3 });
      const large = locks.acquire('large', { limit: 3, permits: 3 });
      await waiting('large');
      expect(await oldEnters('large', { limit: 3 })).toBe(false);
      await old.call('release', first);
      expect((await large).token).toBeGreaterThan(first.token);
    });

    test.concurrent('refuses beside another limit, while a new one waits its turn', async () => {
      const small = await locks.acquire('limits', { limit: 2 });
      await expect(old.call('tryAcquire', 'limits', { limit: 5 })).rejects.toMatchObject({ name: 'LockUsageError' });
      await small.release();

      const holds = await Promise.all([1, 2].map(() => old.call('acquire', 'limits', { limit: 5 })));
      const next = locks.acquire('limits', { limit: 2 });
      await waiting('limits');
      await expect(oldEnters('limits', { limit: 5 })).rejects.toMatchObject({ name: 'LockUsageError' });
      for (const hold of holds) await old.call('release', hold);
      expect((await next).token).toBeGreaterThan(Math.max(...holds.map(({ token }) => token)));
    });

    const KINDS: [string, object][] = [['write', {}], ['read', READ], ['semaphore', { limit: 3 }]];

    test.concurrent.each(KINDS)('waits out the cooldown of a %s lock', async (name, options) => {
      const key = `cooling ${name}`;
      const lock = await locks.acquire(key, { ...options, cooldown: 600, label: LABEL });
      const releasedAt = machineTime();
      await lock.release();
      const hold = await old.call('acquire', key, options);
      expect(hold.acquiredAt - releasedAt).toBeGreaterThan(595);
      expect(hold.token).toBeGreaterThan(lock.token);
    });

    test.concurrent('leaves a cooldown a cooldown when it rewrites the record', async () => {
      const reader = await old.call('acquire', 'rewritten', READ);
      await locks.withLock('rewritten', { ...READ, cooldown: '1m' }, () => {});
      await old.call('release', reader);
      expect(await oldEnters('rewritten', READ)).toBe(false);
      await expect(other.acquire('rewritten', READ)).rejects.toThrow(/cooling down/);
    });

    test.concurrent.each([
      ['write', {}, {}],
      ['read', READ, {}],
      ['weighted', { limit: 3, permits: 3 }, { limit: 3 }],
    ])('waits behind a %s lock in transit, and leaves its receipt good', async (name, options, oldOptions) => {
      const key = `transit ${name}`;
      const receipt = await (await locks.acquire(key, options)).handOver('1m');
      const entering = old.call('acquire', key, oldOptions);
      await waiting(key);
      const resumed = await other.resume(receipt);
      await sleep(2 * POLL);
      const releasedAt = machineTime();
      await resumed.release();

      const hold = await entering;
      expect(hold.acquiredAt).toBeGreaterThan(releasedAt);
      expect(hold.token).toBeGreaterThan(resumed.token);
    });

    test.concurrent('shares a read lock and a semaphore with labelled holders, up to the limit', async () => {
      await locks.acquire('shared read', { ...READ, label: LABEL });
      expect([await oldEnters('shared read', READ), await oldEnters('shared read')]).toEqual([true, false]);

      await locks.acquire('shared permits', { limit: 2, label: LABEL });
      await old.call('acquire', 'shared permits', { limit: 2 });
      expect(await oldEnters('shared permits', { limit: 2 })).toBe(false);
      await expect(other.acquire('shared permits', { limit: 2, wait: 0 })).rejects.toBeInstanceOf(LockBusyError);
      expect((await other.inspect('shared permits')).holders.map(({ label }) => label)).toEqual([LABEL, undefined]);
    });

    test.concurrent('draws its tokens above those that a permit has passed on', async () => {
      const tokens = await Promise.all(Array.from({ length: 60 }, () => locks.withLock('passed', { limit: 2 }, ({ token }) => token)));
      expect((await old.call('acquire', 'passed')).token).toBeGreaterThan(Math.max(...tokens));
    });

    const held = (options: object) => async (key: string) => {
      const { signal } = await locks.acquire(key, options);
      return () => expect(signal.reason).toBeInstanceOf(LockLostError);
    };
    const RECORDS: Record<string, (key: string) => Promise<() => unknown>> = {
      labelled: held({ label: LABEL }),
      weighted: held({ limit: 3, permits: 2, label: LABEL }),
      async cooling(key) {
        await locks.withLock(key, { cooldown: '1m', label: LABEL }, () => {});
        return async () => expect(await other.withLock(key, { wait: 0 }, () => 'entered')).toBe('entered');
      },
      async 'handed over'(key) {
        const receipt = await (await locks.acquire(key, { label: LABEL })).handOver('1m');
        return () => expect(other.resume(receipt)).rejects.toBeInstanceOf(LockLostError);
      },
      async resumed(key) {
        const { signal } = await other.resume(await (await locks.acquire(key)).handOver('1m'), { label: LABEL });
        return () => expect(signal.reason).toBeInstanceOf(LockLostError);
      },
    };

    test.concurrent.each(Object.keys(RECORDS))('inspects a %s lock, is refused by it, and frees it by force', async (key) => {
      const expectEnded = await RECORDS[key](key);
      const [{ token }] = (await locks.inspect(key)).holders;
      expect(await old.call('inspect', key)).toMatchObject({ holders: [{ host: hostname(), pid: process.pid, token }], waiting: 0 });
      await expect(old.call('acquire', key, { wait: 0 })).rejects.toMatchObject({ name: 'LockBusyError' });

      await old.call('forceRelease', key);
      await expectEnded();
      expect(await oldEnters(key)).toBe(true);
    });
  });

  // A waiter that enters sooner after its call than its first poll has been woken. A busy machine may need a few tries.
  test('a release wakes the waiter, from old to labelled new and back', async () => {
    await waitFor(async () => {
      const hold = await old.call('acquire', 'woken');
      const askedAt = machineTime();
      const entering = locks.withLock('woken', { label: LABEL }, machineTime);
      await waitFor(async () => (await old.call('inspect', 'woken')).waiting === 1);
      await old.call('release', hold);
      return (await entering) - askedAt < POLL / 2;
    });
    await waitFor(async () => {
      const lock = await locks.acquire('woken', { label: LABEL });
      const askedAt = machineTime();
      const entering = old.call('acquire', 'woken');
      await waiting('woken');
      await lock.release();
      await old.call('release', await entering);
      return (await entering).acquiredAt - askedAt < POLL / 2;
    });
  });

  test('a lock that uses no new feature is no larger in Redis', async () => {
    const current = await shared.worker({ redis: server.url });
    const sizes = async (worker: Worker, side: string) => {
      const uses = { write: {}, read: READ, permit: { limit: 3 }, kept: { minHold: '1m' } };
      for (const [name, options] of Object.entries(uses)) {
        const hold = await worker.call('acquire', `size:${side}:${name}`, options);
        if (name === 'kept') await worker.call('release', hold);
      }
      await locks.acquire(`size:${side}:behind`);
      worker.call('acquire', `size:${side}:behind`).catch(() => {});
      await waiting(`size:${side}:behind`);
      const keys = (await server.admin.keys(`*size:${side}:*`)).sort();
      // Process and claim ids have as many digits as they happen to.
      const records = (await server.admin.mget(keys)).map((record) => record!.replaceAll(/:\d+:|#\d+/g, ''));
      return Object.fromEntries(keys.map((key, index) => [key.replace(side, ''), records[index].length]));
    };
    const before = await sizes(old, 'old');
    expect(Object.keys(before)).toHaveLength(5);
    expect(await sizes(current, 'new')).toEqual(before);
  });

  test('the old instance has logged nothing but the lock that was taken from it', async () => {
    const complaints = (await old.call('logs')).filter((line) => line.startsWith('error'));
    expect(complaints).toEqual([expect.stringMatching(/"stored:held" was lost/)]);
  });
});
