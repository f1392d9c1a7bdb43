import { expect } from '@jest/globals';
import { LockUnavailableError, LockUsageError } from 'nestjs-redis-lock';
import { Room } from '../contract/room.js';
import { describeNative } from '../support/describe-native.js';
import { startQuorum } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';
import { emptied, expectExclusive, expectPush } from './checks.js';
import { scenario } from './rig.js';

const ttl = 3000;

/** Boot waits only for a majority. */
const grantsOn = (server, locks) => waitFor(() => locks.withLock('warm-up', () => server.admin.exists('lock:warm-up')));

describeNative('on a quorum', () => {
  for (const fault of ['kill', 'freeze', 'restart']) {
    scenario(`a minority's fault breaks no lock and slows nobody: ${fault}`, async (rig) => {
      const { servers, options } = await rig.own(startQuorum());
      const [holder, rival] = await rig.pair({ ...options, ttl });
      const lock = await holder.acquire('k');
      await servers[0][fault]();
      // Had each of these waited for the third node to time out, they would outlast the test.
      for (let round = 0; round < 200; round++) await (await rival.acquire(`free${round}`, { wait: 0 })).release();
      await expectExclusive(lock, rival, 'k', ttl + 1000);
      expect(lock.signal.aborted).toBe(false);
      await expectPush(holder, rival, 'k', servers.slice(1));
    });
  }

  scenario('a node that restarts empty does not vote for a second holder', async (rig) => {
    const quorum = await rig.own(startQuorum());
    const { options, proxies } = await rig.proxied(quorum);
    const [holder, rival] = await rig.pair({ ...options, ttl }, { ...quorum.options, ttl });
    proxies.get(quorum.servers[2]).refuse();
    const lock = await holder.acquire('k');
    await quorum.servers[1].restart();
    await expectExclusive(lock, rival, 'k', ttl + 2000);
  });

  scenario('tokens rise when each holder sees another majority', async (rig) => {
    const quorum = await rig.own(startQuorum());
    const { options, proxies } = await rig.proxied(quorum);
    const { locks } = await rig.app(options);
    const tokens = [];
    for (const proxy of [...proxies.values(), ...proxies.values()]) {
      proxy.refuse();
      tokens.push(await locks.withLock('k', { wait: '20s' }, async ({ token }) => token));
      proxy.heal();
    }
    expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
  });

  scenario('a three-way split vote resolves long before any lease ends', async (rig) => {
    const quorum = await rig.own(startQuorum());
    const views = await Promise.all(quorum.servers.map(() => rig.proxied(quorum)));
    const apps = await Promise.all(views.map(({ options }) => rig.app({ ...options, ttl: '5m' })));
    // Each app is near one node and far from the others, so each wins exactly one vote.
    for (const [index, { proxies }] of views.entries()) {
      for (const [server, proxy] of proxies) if (server !== quorum.servers[index]) proxy.delay(30);
    }
    const room = new Room();
    await Promise.all(apps.map(({ locks }) => locks.withLock('k', () => room.visit(50))));
    expect(room).toMatchObject({ visits: 3, peak: 1 });
    await emptied(...quorum.servers);
  });

  for (const fault of ['kill', 'freeze']) {
    scenario(`with too few nodes, holders are told and callers get unavailable, never busy: ${fault}`, async (rig) => {
      const { servers, options } = await rig.own(startQuorum());
      const [holder, rival] = await rig.pair({ ...options, ttl });
      const lock = await holder.acquire('held');
      await Promise.all(servers.slice(1).map((server) => server[fault]()));
      const outcomes = await Promise.allSettled([rival.tryAcquire('held'), rival.tryAcquire('free', { ttl: '5m' })]);
      expect(outcomes.map(({ reason }) => reason)).toEqual(outcomes.map(() => expect.any(LockUnavailableError)));
      await waitFor(() => lock.signal.aborted);
      await emptied(servers[0]);
    });
  }

  scenario('a release reaches a node that answered after the majority', async (rig) => {
    const quorum = await rig.own(startQuorum());
    const { options, proxies } = await rig.proxied(quorum);
    const { locks } = await rig.app({ ...options, ttl: '5m' });
    const [slow] = quorum.servers;
    await grantsOn(slow, locks);
    proxies.get(slow).holdReplies();
    await locks.withLock('k', () => waitFor(() => slow.admin.exists('lock:k')));
    proxies.get(slow).heal();
    await emptied(...quorum.servers);
  });

  scenario('a release that a node missed is repeated, so that the key is free when another node dies', async (rig) => {
    const quorum = await rig.own(startQuorum());
    const { options, proxies } = await rig.proxied(quorum);
    const { locks } = await rig.app({ ...options, ttl: '1h' });
    const [away, dying] = quorum.servers;
    await grantsOn(away, locks);
    await locks.withLock('k', () => waitFor(() => away.admin.exists('lock:k')).then(() => proxies.get(away).refuse()));
    expect(await away.admin.exists('lock:k')).toBe(1);
    proxies.get(away).heal();
    await emptied(away);
    await dying.kill();
    expect(await locks.withLock('k', () => 'entered')).toBe('entered');
  });

  scenario('one server listed twice is refused at boot, also under another address or database', async (rig) => {
    const [first, second] = await Promise.all([rig.server(), rig.server()]);
    const boots = [first.url, (await rig.proxy(first)).url, `${first.url}/1`].map((alias) =>
      rig.app({ quorum: [first.url, second.url, alias] }),
    );
    for (const { reason } of await Promise.allSettled(boots)) {
      expect(reason).toBeInstanceOf(LockUsageError);
      expect(reason.message).toMatch(/twice|same/);
    }
  });

  scenario('one server listed twice is refused at boot while roll calls keep every node from granting', async (rig) => {
    const [first, second] = await Promise.all([rig.server(), rig.server()]);
    const pause = async (server) => {
      const absent = await rig.proxy(server);
      const [witness] = await rig.pair({ redis: server.url }, { redis: absent.url });
      absent.refuse();
      await server.admin.flushdb();
      await expect(witness.checkHealth()).rejects.toThrow();
    };
    await Promise.all([pause(first), pause(second)]);
    await expect(rig.app({ quorum: [first.url, second.url, (await rig.proxy(first)).url] })).rejects.toThrow(/listed twice/);
  });
});
