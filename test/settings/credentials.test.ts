import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { expect, jest } from '@jest/globals';
import { Cluster, Redis } from 'ioredis';
import { LockUnavailableError, LockUsageError } from 'nestjs-redis-lock';
import { systemClock } from '../../lib/core/runtime/clock.js';
import { READ_BACK_TERM, REAUTHENTICATE, REAUTHENTICATE_RETRY } from '../../lib/core/store/timing.js';
import { expectPush } from '../faults/checks.js';
import { LEAST_ACL } from '../faults/least-acl.js';
import { scenario } from '../faults/rig.js';
import { enableTls } from '../faults/tls.js';
import { failure, startFront } from '../hosted/front.js';
import { startCluster } from '../support/cluster.js';
import { describeNative } from '../support/describe-native.js';
import { startSentinel } from '../support/sentinel.js';
import { startPrimary, startQuorum } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';

const args = ['--requirepass', 'admin-secret', '--masterauth', 'admin-secret'];

// Minutes pass in a second, for renewals of the password alone.
const { setTimeout } = systemClock;
jest.spyOn(systemClock, 'setTimeout').mockImplementation((fn, ms) => setTimeout(fn, [REAUTHENTICATE, REAUTHENTICATE_RETRY].includes(ms) ? 1000 : ms));

const tokenOf = (username) => ({ username, password: `${username}-hunter2` });

/** Each token is a user of its own, so CLIENT LIST shows which one a connection has sent last. */
const issue = (servers, username, rules = LEAST_ACL) =>
  Promise.all(servers.map(({ admin }) => admin.acl('SETUSER', username, 'on', `>${tokenOf(username).password}`, ...rules)));

/** The lines of CLIENT LIST for a user, each after its server's port. */
async function connectionsOf(servers, username) {
  const lists = await Promise.all(servers.map(async ({ admin, port }) => (await admin.client('LIST')).split('\n').map((line) => `${port} ${line}`)));
  return lists.flat().filter((line) => line.includes(` user=${username} `));
}

const idsOf = (lines) => lines.map((line) => /^\d+ id=\d+/.exec(line)[0]);

/** CLIENT LIST shows each connection's last command. Subscribers and read-backs send none of these. */
const lockingIds = (servers, username) =>
  waitFor(async () => {
    const lines = (await connectionsOf(servers, username)).filter((line) => /cmd=(evalsha|cluster|info|scan)/.test(line));
    return lines.length > 0 && idsOf(lines);
  });

const killClients = (servers, username) => Promise.all(servers.map(({ admin }) => admin.client('KILL', 'USER', username)));

const expectNoSecret = (...things) => expect(inspect(things, { depth: null, showHidden: true })).not.toContain('hunter2');

const leaky = () => {
  throw Object.assign(new TypeError('the vault said hunter2'), { request: 'hunter2' });
};

for (const [name, broken, message] of [
  ['throws', leaky, /credentials function threw TypeError/],
  ['never answers', () => new Promise(() => {}), /credentials function gave no answer/],
]) {
  scenario(`a function that ${name} makes locks unavailable, and is asked again`, async (rig) => {
    const server = await rig.server(...args);
    await issue([server], 'app');
    let provide = broken;
    const { locks, logs } = await rig.app({ redis: server.url, credentials: () => provide() });
    const error = await waitFor(() => locks.tryAcquire('k').catch((error) => message.test(error.message) && error));
    expect(error).toBeInstanceOf(LockUnavailableError);
    provide = () => tokenOf('app');
    await waitFor(() => locks.tryAcquire('k'));
    expectNoSecret(error, logs);
  });

  scenario(`a function that ${name} under a running app interrupts nothing`, async (rig) => {
    const server = await rig.server(...args);
    await issue([server], 'app');
    let provide = () => tokenOf('app');
    const [a, b] = await rig.pair({ redis: server.url, credentials: () => provide() });
    const lock = await a.acquire('held');
    provide = broken;
    await sleep(READ_BACK_TERM + 500);
    expect(await b.tryAcquire('free')).not.toBeNull();
    await expectPush(a, b, 'k', [server]);
    lock.assertHeld();
  });
}

describeNative('credentials', () => {
  for (const [name, start] of Object.entries({
    'one primary': () => startPrimary({ args }),
    Sentinel: () => startSentinel({ args, downAfter: 30_000 }),
    Cluster: () => startCluster({ args, nodeTimeout: 5000 }),
    'a quorum': () => startQuorum({ args }),
  })) {
    scenario(`on ${name}, every connection moves to a new token, and the locks' own stay open`, async (rig) => {
      const { servers, options } = await rig.own(start());
      await Promise.all(['first', 'second', 'third'].map((username) => issue(servers, username)));
      let token = tokenOf('first');
      const [a, b] = await rig.pair({ ...options, credentials: async () => token });
      const lock = await a.acquire('held');
      const locking = await lockingIds(servers, 'first');

      token = tokenOf('second');
      await waitFor(async () => (await connectionsOf(servers, 'first')).length === 0);
      expect(idsOf(await connectionsOf(servers, 'second'))).toEqual(expect.arrayContaining(locking));
      await expectPush(a, b, 'k', servers);

      token = tokenOf('third');
      await Promise.all(servers.map(({ admin }) => admin.acl('DELUSER', 'first', 'second')));
      await expectPush(a, b, 'k', servers);
      expect(await b.tryAcquire('held')).toBeNull();
      lock.assertHeld();
    });
  }

  scenario('Sentinels that ask for a password get the credentials, but never in plain text beside TLS', async (rig) => {
    const topology = await rig.own(startSentinel({ args, downAfter: 30_000 }));
    const { servers, sentinels, options } = topology;
    await issue([...servers, ...sentinels], 'app', ['~*', '&*', '+@all']);
    const { ca, ports } = await enableTls(rig, servers);
    for (const { admin } of sentinels) await admin.acl('SETUSER', 'default', 'resetpass', '>sentinel-secret');
    const credentials = () => tokenOf('app');

    const secure = { ...topology.optionsVia((server) => ports.get(server)).redis, tls: { ca }, enableTLSForSentinelMode: true };
    await expect(rig.app({ redis: secure, credentials })).rejects.toThrow(/NOAUTH/);
    const { locks } = await rig.app({ ...options, credentials });
    expect(await locks.tryAcquire('k')).not.toBeNull();
    await waitFor(async () => (await connectionsOf(sentinels, 'app')).length === sentinels.length);
  });

  scenario("a borrowed Cluster client's current password is used at each reconnect", async (rig) => {
    const { servers } = await rig.own(startCluster({ args, nodeTimeout: 5000 }));
    await issue(servers, 'app');
    const client = new Cluster(servers.map(({ address }) => address), { lazyConnect: true, redisOptions: tokenOf('app') });
    await expectBorrowed(rig, servers, client, client.options.redisOptions);
  });
});

scenario("a borrowed client's current password is used at each reconnect", async (rig) => {
  const server = await rig.server(...args);
  await issue([server], 'app');
  const client = new Redis(server.url, { lazyConnect: true, ...tokenOf('app') });
  await expectBorrowed(rig, [server], client, client.options);
});

async function expectBorrowed(rig, servers, client, settings) {
  const [a, b] = await rig.pair({ redis: client });
  await Promise.all(servers.map(({ admin }) => admin.acl('SETUSER', 'app', 'resetpass', '>rotated')));
  settings.password = 'rotated';
  await killClients(servers, 'app');
  await expectPush(a, b, 'k', servers);
}

scenario("the function's password comes before the URL's, whose user and database stay", async (rig) => {
  const server = await rig.server(...args);
  await issue([server], 'app');
  const { locks } = await rig.app({ redis: `redis://app:stale@${server.address}/4`, credentials: () => ({ password: 'app-hunter2' }) });
  expect(await locks.withLock('k', () => server.info('keyspace'))).toEqual({ db4: expect.any(String) });
});

for (const [name, credentials, message] of [
  ['a refused token', () => tokenOf('nobody'), /refused the password/],
  ['a bare string as the result', () => 'hunter2', /credentials must return/],
  ['a result with no password', async () => ({ token: 'hunter2' }), /credentials must return/],
  ['an object in place of the function', tokenOf('app'), /credentials must be a function/],
]) {
  scenario(`${name} fails the boot by name, and shows no secret`, async (rig) => {
    const logs = [];
    const error = await rig.app({ redis: (await rig.server(...args)).url, credentials }, logs).catch((error) => error);
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toMatch(message);
    expectNoSecret(error, logs);
  });
}

scenario('a server that repeats the token in its refusal does not get it into a log', async (rig) => {
  const { url } = await rig.own(startFront((command) => failure(`WRONGPASS ${command.join(' ')}`)));
  const logs = [];
  const error = await rig.app({ redis: url, credentials: () => tokenOf('app') }, logs).catch((error) => error);
  expect(error.message).toContain('auth app ***');
  expectNoSecret(error, logs);
});

scenario('a renewal that is refused keeps the connection, is logged, and is repeated', async (rig) => {
  const server = await rig.server(...args);
  await issue([server], 'first');
  let token = tokenOf('first');
  const { locks, logs } = await rig.app({ redis: server.url, credentials: () => token });
  const lock = await locks.acquire('k');
  const locking = await lockingIds([server], 'first');
  token = tokenOf('second');
  await waitFor(() => logs.some((line) => /could not log in again.*refused the password/.test(line)));
  await issue([server], 'second');
  await waitFor(async () => (await connectionsOf([server], 'first')).length === 0);
  expect(idsOf(await connectionsOf([server], 'second'))).toEqual(expect.arrayContaining(locking));
  lock.assertHeld();
  expectNoSecret(logs);
});

scenario('a token that is refused at a reconnection makes locks unavailable, and the function is asked again', async (rig) => {
  const server = await rig.server(...args);
  await issue([server], 'app');
  let token = tokenOf('app');
  const { locks, logs } = await rig.app({ redis: server.url, credentials: () => token });
  token = { username: 'app', password: 'expired-hunter2' };
  await killClients([server], 'app');
  const error = await waitFor(() => locks.withLock('k', { wait: 0 }, () => false).catch((error) => /refused the password/.test(error.message) && error));
  expect(error).toBeInstanceOf(LockUnavailableError);
  token = tokenOf('app');
  await waitFor(() => locks.tryAcquire('other'));
  expectNoSecret(error, logs);
});

scenario('the function is not asked while Redis refuses connections', async (rig) => {
  const proxy = await rig.proxy(await rig.server());
  await proxy.stop();
  const credentials = jest.fn(() => tokenOf('app'));
  const { locks } = await rig.app({ redis: proxy.url, credentials });
  await expect(locks.acquire('k', { wait: 300 })).rejects.toBeInstanceOf(LockUnavailableError);
  expect(credentials).not.toHaveBeenCalled();
});
