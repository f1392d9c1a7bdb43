import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { LockUsageError } from 'nestjs-redis-lock';
import { startApp } from '../support/app.js';
import { startServer } from '../support/server.js';
import { waitFor } from '../support/wait-for.js';

let server, app;
let monitor;
let markers = 0;
const commands: string[][] = [];

beforeAll(async () => {
  server = await startServer();
  app = await startApp({ redis: server.url });
  monitor = await server.admin.monitor();
  monitor.on('monitor', (_time, args) => commands.push(args));
});

afterAll(async () => {
  await app.close();
  monitor.disconnect();
  await server.stop();
});

/** How many commands have named a key outside the roster, whose heartbeats go on regardless. */
async function changes() {
  const marker = `marker ${++markers}`;
  await server.admin.echo(marker);
  await waitFor(() => commands.some((args) => args[1] === marker));
  return commands.filter(([name, key]) => /^(get|set|del)$/i.test(name) && !key.includes('__roster__')).length;
}

/** Every way to take a lock rejects, rather than throws, with a message that matches; and Redis is not written to. */
async function expectRefusal(key, options, message) {
  const { locks } = app;
  const before = await changes();
  let ran = false;
  const attempts = [
    locks.acquire(key, options),
    locks.tryAcquire(key, options),
    locks.withLock(key, options, async () => (ran = true)),
  ];
  for (const { reason } of await Promise.allSettled(attempts)) {
    expect(reason).toBeInstanceOf(LockUsageError);
    expect(reason).toMatchObject({ code: 'LOCK_USAGE', message: expect.stringMatching(message) });
    expect(reason.message.length).toBeLessThan(500);
  }
  expect([ran, await changes()]).toEqual([false, before]);
}

describe('a bad key is refused before any write', () => {
  test.each([
    ['empty', '', /empty/],
    ['undefined', undefined, /undefined/],
    ['null', null, /null/],
    ['a number', 42, /42/],
    ['an object', { sku: 1 }, /sku|object/i],
    ['a symbol', Symbol('sku'), /symbol/i],
    ['a promise', Promise.resolve('k'), /promise/i],
    ['half a surrogate pair', 'a\ud83d', /surrogate/],
    ['one byte over 4 KiB', 'k'.repeat(4097), /4 KiB|4,?096/],
    ['over 4 KiB only in UTF-8', '库'.repeat(1366), /4 KiB|4,?096/],
    ['an empty array', [], /empty|1,?000/],
    ['an array with one bad key', ['good', ''], /empty/],
    ['an array with a hole', Object.assign(['good'], { 2: 'also good' }), /undefined/],
    ['a nested array', [['a']], /string/],
    ['1,001 keys', Array.from({ length: 1001 }, (_, index) => `k${index}`), /1,?000/],
  ])('%s', (_name, key, message) => expectRefusal(key, {}, message));

  test('also by inspect, forceRelease and lead', async () => {
    await expect(app.locks.inspect('')).rejects.toBeInstanceOf(LockUsageError);
    await expect(app.locks.forceRelease('')).rejects.toBeInstanceOf(LockUsageError);
    expect(() => app.locks.lead('', async () => {})).toThrow(LockUsageError);
  });
});

describe('a bad option is refused by name before any write', () => {
  const notDurations = [NaN, -1, '', 'soon', '5 parsecs', '-5s', true, {}];
  test.each([
    ...['ttl', 'wait', 'minHold', 'maxHold'].flatMap((name) => notDurations.map((value) => [name, value])),
    ...[0, Infinity, 2 ** 31].map((value) => ['ttl', value]),
    ['minHold', Infinity],
    ['maxHold', 0],
    ...[0, -1, 1.5, NaN, Infinity, 'many'].map((value) => ['limit', value]),
    ['mode', 'shared'],
    ['renew', 'false'],
    ['signal', {}],
    ['timeout', 5000],
  ])('%s: %p', (name, value) => expectRefusal('k', { [name]: value }, new RegExp(name)));

  test.each([30, 99, '30'])('a ttl of %p is told the unit', (ttl) =>
    expectRefusal('k', { ttl }, /milliseconds|\bms\b/),
  );

  test('a read lock with a limit', () => expectRefusal('k', { mode: 'read', limit: 2 }, /limit/));

  test('a duration in place of the options', () => expectRefusal('k', 5000, /options/));

  test('withLock with no function', async () => {
    const before = await changes();
    await expect(app.locks.withLock('k', { ttl: '1s' })).rejects.toBeInstanceOf(LockUsageError);
    expect(await changes()).toBe(before);
  });

  test('lead with a bad option', () => {
    expect(() => app.locks.lead('k', { ttl: 5 }, async () => {})).toThrow(/ttl/);
  });

  test.each([NaN, 0, 30, 'soon', undefined])('extend(%p), and the lock stands', async (ttl) => {
    await using lock = await app.locks.acquire('k');
    await expect(lock.extend(ttl)).rejects.toBeInstanceOf(LockUsageError);
    lock.assertHeld();
  });
});

describe('a good duration', () => {
  test.each([
    [5000, 5000],
    [5000.5, 5001],
    ['5000', 5000],
    ['5000ms', 5000],
    ['30s', 30_000],
    ['4.5s', 4500],
    ['2m', 120_000],
    ['1h', 3_600_000],
  ])('%p is a lease of %i ms', async (ttl, milliseconds) => {
    await using _lock = await app.locks.acquire('k', { ttl });
    const left = await server.admin.pttl('lock:k');
    expect(left).toBeLessThanOrEqual(milliseconds);
    expect(left).toBeGreaterThan(milliseconds - 2000);
  });

  test('an option that is undefined takes its default', async () => {
    const options = { ttl: undefined, wait: undefined, mode: undefined, limit: undefined, signal: undefined };
    expect(await app.locks.withLock('k', options, () => server.admin.pttl('lock:k'))).toBeGreaterThan(8000);
  });
});
