import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { LockError } from 'nestjs-redis-lock';
import { describeNative } from '../support/describe-native.js';
import { waitFor } from '../support/wait-for.js';
import { emptied, expectExclusive } from './checks.js';
import { scenario } from './rig.js';

const ttl = 3000;

describeNative('when Redis restarts empty', () => {
  scenario("locks of every kind are kept, even those that would not renew within the module's ttl", async (rig) => {
    const server = await rig.server();
    const [holder, rival] = await rig.pair({ redis: server.url, ttl });
    const kinds = {
      long: { ttl: '5m' },
      fixed: { ttl: '5m', renew: false },
      read: { mode: 'read' },
      permit: { limit: 2 },
    };
    const locks = await Promise.all(Object.entries(kinds).map(([key, options]) => holder.acquire(key, options)));
    await server.restart();
    await rival.withLock('free', async () => {});
    for (const [index, key] of Object.keys(kinds).entries()) {
      expect(await rival.tryAcquire(key)).toBeNull();
      expect((await rival.inspect(key)).holders).toMatchObject([{ token: locks[index].token }]);
    }
  });

  scenario('a key that minHold or cooldown keeps after its release stays taken', async (rig) => {
    const server = await rig.server();
    const [holder, rival] = await rig.pair({ redis: server.url });
    await holder.withLock('kept', { minHold: '5m' }, () => {});
    await holder.withLock('cooling', { cooldown: '5m' }, () => {});
    await server.restart();
    await rival.withLock('free', () => {});
    expect([await rival.tryAcquire('kept'), await rival.tryAcquire('cooling')]).toEqual([null, null]);
  });

  scenario('callers queued behind a holder in its own process do not overlap with a newcomer', async (rig) => {
    const server = await rig.server();
    const [a, b] = await rig.pair({ redis: server.url, ttl });
    const first = await a.acquire('k');
    const second = a.acquire('k', { wait: '20s' });
    await server.restart();
    await first.release();
    await expectExclusive(await second, b, 'k', ttl);
  });

  scenario('grants resume within a second whatever the ttl, with larger tokens', async (rig) => {
    const server = await rig.server();
    const [locks] = await rig.pair({ redis: server.url, ttl: '5m' });
    const before = await locks.withLock('k', async ({ token }) => token);
    await server.restart();
    expect(await locks.withLock('k', { wait: 1000 }, async ({ token }) => token)).toBeGreaterThan(before);
    await emptied(server);
  });

  scenario('traffic sees only typed errors and no overlap, and recovers', async (rig) => {
    const server = await rig.server();
    const apps = await rig.pair({ redis: server.url, ttl, wait: 500 });
    const [tokens, errors, overlaps] = [[], [], []];
    let [running, last] = [true, undefined];
    const visit = async (lock) => {
      if (last && !last.signal.aborted) overlaps.push(lock.token);
      tokens.push((last = lock).token);
      await sleep(10);
      if (last === lock) last = undefined;
    };
    const callers = [...apps, ...apps].map(async (locks) => {
      while (running) await locks.withLock('k', visit).catch((error) => sleep(10, errors.push(error)));
    });
    rig.defer(() => (running = false));
    for (let round = 0; round < 2; round++) {
      await server.restart();
      const seen = tokens.length;
      await waitFor(() => tokens.length > seen + 20);
    }
    running = false;
    await Promise.all(callers);
    expect([overlaps, errors.filter((error) => !(error instanceof LockError))]).toEqual([[], []]);
    expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
  });
});
