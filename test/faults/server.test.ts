import { expect } from '@jest/globals';
import { LockBusyError, LockUnavailableError } from 'nestjs-redis-lock';
import { waitFor } from '../support/wait-for.js';
import { emptied } from './checks.js';
import { scenario } from './rig.js';

scenario('nobody notices when the script cache is flushed', async (rig) => {
  const server = await rig.server();
  const [a, b] = await rig.pair({ redis: server.url });
  const events = [];
  a.events$.subscribe(({ type }) => events.push(type));
  const flush = () => server.admin.script('FLUSH');
  await flush();
  const lock = await flush().then(() => a.acquire('k', { ttl: '5m' }));
  await flush().then(() => lock.extend('5m'));
  expect(await flush().then(() => b.tryAcquire('k'))).toBeNull();
  expect((await flush().then(() => b.inspect('k'))).holders).toHaveLength(1);
  await flush().then(() => lock.release());
  expect(await flush().then(() => b.tryAcquire('k'))).not.toBeNull();
  expect(events).toEqual(['acquired', 'released']);
});

const FOREIGN = {
  "another library's lock": ['SET', '9f2c61d0b7e34a58', 'PX', 600_000],
  'an empty string': ['SET', ''],
  'a number': ['SET', '1'],
  JSON: ['SET', '{"holders":[]}'],
  bytes: ['SET', Buffer.from([0x93, 0, 0xff, 1])],
  'a hash': ['HSET', 'owner', 1],
  'a list': ['RPUSH', 'x'],
};

scenario('another value on the key counts as held, is never altered, and the busy error says so', async (rig) => {
  const { url, admin } = await rig.server();
  const { locks } = await rig.app({ redis: url });
  for (const [key, [command, ...args]] of Object.entries(FOREIGN)) {
    await admin.call(command, `lock:${key}`, ...args);
    const snapshot = async () => [await admin.dumpBuffer(`lock:${key}`), Math.sign(await admin.pttl(`lock:${key}`))];
    const before = await snapshot();
    for (const options of [{ wait: 0 }, { wait: 200 }, { wait: 0, mode: 'read' }]) {
      const [refused, neighbour] = await Promise.allSettled([
        locks.acquire(key, options),
        locks.withLock('free', () => 1),
      ]);
      expect(refused.reason).toBeInstanceOf(LockBusyError);
      expect(refused.reason.message.replace(key, '')).toMatch(/value|foreign|another library/);
      expect(neighbour.value).toBe(1);
    }
    await Promise.allSettled([locks.inspect(key), locks.forceRelease(key)]);
    expect(await snapshot()).toEqual(before);
  }
});

scenario("a waiter enters once another library's lock has expired, and then keeps that library out", async (rig) => {
  const { url, admin } = await rig.server();
  const { locks } = await rig.app({ redis: url, prefix: '' });
  await admin.set('k', 'theirs', 'PX', 500);
  expect(await locks.withLock('k', () => admin.set('k', 'theirs', 'PX', 500, 'NX'))).toBeNull();
});

scenario('a value written over a held lock ends the hold, and is left alone', async (rig) => {
  const { url, admin } = await rig.server();
  const lock = await (await rig.app({ redis: url })).locks.acquire('k', { ttl: 1500 });
  await admin.set('lock:k', 'data');
  await waitFor(() => lock.signal.aborted);
  await lock.release();
  expect([await admin.get('lock:k'), await admin.pttl('lock:k')]).toEqual(['data', -1]);
});

scenario('a renewal that fails is tried again, and later holds of the key renew too', async (rig) => {
  const server = await rig.server();
  const [a, b] = await rig.pair({ redis: server.url });
  const failures = [];
  a.events$.subscribe((event) => event.type === 'renewal-failed' && failures.push(event));
  const lock = await a.acquire('k', { ttl: 2400 });
  await server.admin.acl('SETUSER', 'default', '-@scripting');
  await waitFor(() => failures.length > 0);
  await server.admin.acl('SETUSER', 'default', '+@scripting');
  expect(failures[0]).toMatchObject({ key: 'k', error: expect.objectContaining({ message: expect.any(String) }) });
  expect(await b.tryAcquire('k', { wait: 2400 })).toBeNull();
  await lock.release();
  expect(await a.withLock('k', { ttl: 1500 }, () => b.tryAcquire('k', { wait: 2000 }))).toBeNull();
});

scenario('while Redis answers with errors, callers get typed errors, and afterwards all is well', async (rig) => {
  const server = await rig.server();
  const { locks } = await rig.app({ redis: server.url });
  const lock = await locks.acquire('held', { ttl: 1500 });
  await server.admin.config('SET', 'min-replicas-to-write', 1);
  const error = await locks.tryAcquire('k').catch((error) => error);
  expect(error).toBeInstanceOf(LockUnavailableError);
  expect(error).toMatchObject({ key: 'k', cause: { message: expect.stringContaining('NOREPLICAS') } });
  await waitFor(() => lock.signal.aborted);
  await server.admin.config('SET', 'min-replicas-to-write', 0);
  await locks.withLock(['held', 'k'], async () => {});
  await emptied(server);
});
