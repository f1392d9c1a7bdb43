import { hostname } from 'node:os';
import { LockBusyError } from 'nestjs-redis-lock';
import { startApp } from '../support/app.js';
import { describeNative } from '../support/describe-native.js';
import { startPrimary } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';

// The values here are written out in full: they are what a released version leaves in Redis, and must keep working.
describeNative('format 1 in Redis', () => {
  let topology, redis, app, other;
  const future = () => Date.now() + 60_000;

  beforeAll(async () => {
    topology = await startPrimary();
    redis = topology.primary.admin;
    [app, other] = await Promise.all([startApp(topology.options), startApp(topology.options)]);
  });

  afterAll(async () => {
    await Promise.all([app?.close(), other?.close()]);
    await topology?.stop();
  });

  test('a holder and a waiter are written as documented', async () => {
    const lock = await app.locks.acquire('written');
    const name = `[\\w-]{12}:${process.pid}:${encodeURIComponent(hostname())}#\\d+`;
    const held = `^nrl1 ${lock.token}\nh w ${lock.token} \\d{13} ${name}`;
    expect(await redis.get('lock:written')).toMatch(new RegExp(`${held}$`));

    const waiting = other.locks.acquire('written', { limit: 3 });
    await waitFor(async () => (await app.locks.inspect('written')).waiting === 1);
    expect(await redis.get('lock:written')).toMatch(new RegExp(`${held}\nw 3 0 \\d{13} ${name}$`));
    await lock.release();
    await (await waiting).release();
  });

  test('every state and kind is read', async () => {
    await redis.set(
      'lock:read',
      `nrl1 1800000000000003\nh r 1800000000000001 ${future()} aaaaaaaaaaaa:11:web-1#1` +
        `\nx r 1800000000000002 ${future()} aaaaaaaaaaaa:11:web-1#2` +
        `\nl r 1800000000000003 ${future()} bbbbbbbbbbbb:12:web%202#1` +
        `\nw w 0 ${future()} cccccccccccc:13:web-3#7\nw 4 0 ${future()} dddddddddddd:14:web-4#9`,
    );
    expect(await app.locks.inspect('read')).toMatchObject({
      holders: [
        { host: 'web-1', pid: 11, token: 1800000000000001 },
        { host: 'web-1', pid: 11, token: 1800000000000002 },
        { host: 'web 2', pid: 12, token: 1800000000000003 },
      ],
      waiting: 2,
    });
    expect(await app.locks.tryAcquire('read', { mode: 'read' })).toBeNull();
  });

  test('the next token is above the stored one, and above those that an expired holder may have passed on', async () => {
    await redis.set('lock:floor', 'nrl1 4000000000000000');
    await redis.set(
      'lock:expired',
      'nrl1 4000000000000000\nh w 4000000000000000 1700000000000 aaaaaaaaaaaa:11:web-1#1',
    );
    expect(await app.locks.withLock('floor', ({ token }) => token)).toBe(4000000000000001);
    expect(await app.locks.withLock('floor', ({ token }) => token)).toBe(4000000000000002);
    expect(await app.locks.withLock('expired', ({ token }) => token)).toBe(4000000000001001);
  });

  test('a later format counts as held and is left alone', async () => {
    await redis.set('lock:later', 'nrl2 1');
    await expect(app.locks.acquire('later', { wait: 0 })).rejects.toBeInstanceOf(LockBusyError);
    expect(await redis.get('lock:later')).toBe('nrl2 1');
  });
});
