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

  test.each([' more', '\tmore', '\r', ';l=a b'])('a record with %j after a name is foreign, and is never altered', async (tail) => {
    const value = `nrl1 1700000000000000\nh w 1700000000000000 1700000000000 aaaaaaaaaaaa:11:web-1#1${tail}`;
    await redis.set('lock:torn', value);
    expect(await app.locks.tryAcquire('torn')).toBeNull();
    expect((await app.locks.inspect('torn')).foreign).toBe(true);
    expect(await redis.get('lock:torn')).toBe(value);
  });

  test('the roster is written as documented, with no TTL', async () => {
    const home = 'lock:__roster__{0}';
    const read = async (key) => JSON.parse(await redis.get(key));
    const [number, time] = [expect.any(Number), expect.closeTo(Date.now(), -5)];
    const { run_id: server } = await topology.primary.info('server');
    const [roster, list] = await Promise.all([read(home), read(`${home}:list`)]);
    const { epoch } = roster;
    expect(roster).toEqual({
      format: 1,
      epoch: expect.stringMatching(/^[\da-f]{24}$/),
      version: number,
      changedAt: time,
      open: false,
      since: time,
      cause: expect.any(String),
      scope: '',
      server,
      promotion: '0'.repeat(40),
    });
    const entry = [expect.stringMatching(`^[\\w-]{12}:${process.pid}:`), { state: 'present', timeout: 10_000, wait: 10_000 }];
    expect(Object.entries(list)).toEqual([entry, entry]);
    const beats = Object.keys(list).map((name) => `${home}:${name}`);
    for (const key of beats) expect(await read(key)).toEqual({ epoch, sequence: number, version: number, timeout: 10_000, at: time });
    const keys = [home, `${home}:list`, ...beats];
    expect((await redis.keys('lock:__roster__*')).sort()).toEqual(keys.sort());
    expect(await Promise.all(keys.map((key) => redis.pttl(key)))).toEqual([-1, -1, -1, -1]);
  });

  test('a roll that another instance has left open is read, and its absentee is waited out', async () => {
    const { run_id: server } = await topology.primary.info('server');
    const since = Date.now();
    await redis.mset(
      'open:__roster__{0}',
      `{"format":1,"epoch":"${'e'.repeat(24)}","version":3,"changedAt":${since},"open":true,"since":${since},` +
        `"cause":"Redis restarted or failed over","scope":"","server":"${server}","promotion":"${'0'.repeat(40)}"}`,
      'open:__roster__{0}:list',
      '{"aaaaaaaaaaaa:11:web-1":{"state":"absent","timeout":10000,"wait":1000},' +
        '"bbbbbbbbbbbb:12:web-2":{"state":"gone","timeout":0,"wait":0}}',
    );
    const newcomer = await startApp({ ...topology.options, prefix: 'open:' });
    const token = await newcomer.locks.withLock('k', (lock) => lock.token).finally(() => newcomer.close());
    expect(token / 1000).toBeGreaterThanOrEqual(since + 1000);
    expect(JSON.parse(await redis.get('open:__roster__{0}'))).toMatchObject({ epoch: 'e'.repeat(24), open: false });
    expect(newcomer.logs).toContainEqual(expect.stringContaining('at most 1000 ms for "web-1" pid 11 to'));
  });

  test('a later format counts as held and is left alone', async () => {
    await redis.set('lock:later', 'nrl2 1');
    await expect(app.locks.acquire('later', { wait: 0 })).rejects.toBeInstanceOf(LockBusyError);
    expect(await redis.get('lock:later')).toBe('nrl2 1');
  });
});
