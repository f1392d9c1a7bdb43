import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { gate } from '../support/gate.js';
import { waitFor } from '../support/wait-for.js';
import { emptied, queued } from './checks.js';
import { Rig } from './rig.js';

const rig = new Rig();
const logs = [];
let server, first, second, third;

beforeAll(async () => {
  server = await rig.server();
  const apps = await Promise.all([rig.app({ redis: server.url }, logs), rig.app({ redis: server.url }), rig.app({ redis: server.url })]);
  [first, second, third] = apps.map(({ locks }) => locks);
});
afterAll(() => rig.end());

/** Callers who take a permit again and again, so that their app always has someone to pass it to. */
function crowd(locks, key, limit, work, size = 8) {
  let stopped = false;
  const callers = Array.from({ length: size }, async () => {
    for (;;) {
      if (stopped) return;
      await locks.withLock(key, { limit, wait: '30s' }, work);
    }
  });
  return () => {
    stopped = true;
    return Promise.all(callers);
  };
}

test('a caller who passed the lock on under a deep queue returns while the next holder stays', async () => {
  // A busy machine can miss the turn. The next token is the very next number only after a pass.
  await waitFor(async function passesWithinTheTurn() {
    const { open, opened } = gate();
    const tokens = [];
    let returned = false;
    const passer = first.withLock('deep', async ({ token }) => tokens.push(token)).then(() => (returned = true));
    const queue = Array.from({ length: 10 }, () =>
      first.withLock('deep', async ({ token }) => {
        tokens.push(token);
        await opened;
      }),
    );
    await waitFor(() => returned && tokens.length === 2);
    open();
    await Promise.all([passer, ...queue]);
    return tokens[1] === tokens[0] + 1;
  });
  await emptied(server);
});

test('callers that loop return at once under a deep queue, and are held back again once they stay away', async () => {
  // A busy machine can end the turn before the callers have left.
  await waitFor(async function holdsBackOnlyThoseWhoLeave() {
    let [unreturned, streak, lastToken, mostAfterLeaving] = [0, 0, 0, 0];
    const leaving = () => streak >= 12;
    const section = async ({ token }) => {
      if (leaving()) mostAfterLeaving = Math.max(mostAfterLeaving, token === lastToken + 1 ? unreturned : 0);
      else streak = token === lastToken + 1 && unreturned <= 1 ? streak + 1 : 0;
      lastToken = token;
      await setImmediate();
      unreturned++;
    };
    const stopRival = crowd(second, 'looped', undefined, () => setImmediate(), 1);
    const callers = Array.from({ length: 10 }, async () => {
      while (!leaving()) {
        await first.withLock('looped', { wait: '30s' }, section);
        unreturned--;
      }
    });
    await waitFor(leaving).finally(() => (streak = Infinity));
    await Promise.all([stopRival(), ...callers]);
    return mostAfterLeaving >= 4;
  });
  await emptied(server);
});

test.each([
  ['a deep queue', 30, 8],
  ['two callers', 2, 5],
])('a turn with %s has room for a bounded number of 1 ms sections', async (_, callers, most) => {
  const longestTurn = [];
  // A busy machine can only shorten a turn, so the limit holds every time, and is nearly reached at some time.
  await waitFor(async function fillsTheTurn() {
    const tokens = [];
    const section = async ({ token }) => {
      tokens.push(token);
      for (const end = performance.now() + 1; performance.now() < end; ) await Promise.resolve();
    };
    const caller = async () => {
      while (tokens.length < 30) await first.withLock('timed', section);
    };
    await Promise.all(Array.from({ length: callers }, caller));
    const longest = Math.max(...tokens.map((token) => tokens.filter((t) => t >= token && t < token + 100).length));
    longestTurn.push(longest);
    return longest >= most - 1;
  });
  expect(Math.max(...longestTurn)).toBeLessThanOrEqual(most);
});

test('permits passed within an app keep the limit across two apps, with tokens between those of exclusive holders', async () => {
  const before = await first.withLock('pool', ({ token }) => token);
  const tokens = [[], []];
  let inside = 0;
  let peak = 0;
  const stops = [first, second].map((locks, app) =>
    crowd(locks, 'pool', 3, async ({ token }) => {
      tokens[app].push(token);
      peak = Math.max(peak, ++inside);
      await setImmediate();
      inside--;
    }),
  );
  await waitFor(() => peak >= 3 && tokens.every(({ length }) => length >= 100));
  await Promise.all(stops.map((stop) => stop()));

  expect(peak).toBe(3);
  const after = await second.withLock('pool', ({ token }) => token);
  expect(tokens.flat().filter((token) => token <= before || token >= after)).toEqual([]);
  expect(new Set(tokens.flat()).size).toBe(tokens.flat().length);
  await emptied(server);
});

test('the only permit has a larger token for each holder, whichever app that is in', async () => {
  const entries = [];
  const stops = [first, second].map((locks) =>
    crowd(locks, 'single', 1, async ({ token }) => entries.push({ locks, token })),
  );
  const changesOfApp = () => entries.filter(({ locks }, index) => index > 0 && locks !== entries[index - 1].locks);
  await waitFor(() => changesOfApp().length >= 10);
  await Promise.all(stops.map((stop) => stop()));

  expect(entries.filter(({ token }, index) => index > 0 && token <= entries[index - 1].token)).toHaveLength(0);
});

test('an app that always has a caller for its permits does not starve another app', async () => {
  const { open, opened } = gate();
  let entries = 0;
  const stop = crowd(first, 'shared', 2, async () => {
    entries++;
    await opened;
  });
  await waitFor(() => entries === 2);
  const outsider = () => second.withLock('shared', { limit: 2 }, async () => entries);
  const waiting = outsider();
  await queued(second, 'shared');
  open();
  await waiting;

  for (let round = 0; round < 10; round++) {
    const before = entries;
    await waitFor(() => entries > before + 10);
    await expect(outsider()).resolves.toBeGreaterThan(before);
  }
  await stop();
});

test('an app whose permits are passed on queues for all of them at once, and keeps one place in a long wait', async () => {
  const places = async () => (await server.admin.get('lock:convoy')).match(/\nw /g)?.length ?? 0;
  const stop = crowd(first, 'convoy', 4, () => setImmediate());
  await waitFor(async function queuesTogether() {
    await using writer = await second.acquire('convoy');
    await queued(second, 'convoy');
    const atFirst = await places();
    await waitFor(async () => (await places()) === 1);
    writer.assertHeld();
    return atFirst === 4;
  });
  await stop();
  await emptied(server);
});

test('readers who wait between two writers enter together, and keep one place in a long wait', async () => {
  const places = async () => (await server.admin.get('lock:shelf')).match(/\nw r /g)?.length ?? 0;
  // On a busy machine the extra places may have ended before they are counted.
  await waitFor(async function queueTogether() {
    const earlier = await second.acquire('shelf');
    let entered = 0;
    const readers = Array.from({ length: 10 }, () => first.withLock('shelf', { mode: 'read', wait: '30s' }, () => entered++));
    await waitFor(async () => (await places()) === 1);
    const next = third.acquire('shelf', { wait: '30s' });
    await waitFor(async () => (await second.inspect('shelf')).waiting === 2);
    await earlier.release();
    const later = await next;
    const [before, atFirst] = [entered, await places()];
    await waitFor(async () => (await places()) === 1);
    expect(entered).toBe(before);
    await Promise.all([later.release(), ...readers]);
    return before === 1 && atFirst === 9;
  });
  await emptied(server);
});

test('an app keeps its place for a further permit while its callers loop', async () => {
  const other = await second.acquire('spare', { limit: 3 });
  const scripts = async () => parseInt((await server.info('commandstats')).cmdstat_evalsha.slice('calls='.length));
  let sections = 0;
  const stop = crowd(first, 'spare', 3, () => setImmediate().then(() => sections++), 3);
  // A busy machine fits fewer sections in a turn.
  await waitFor(async function seldomAsksRedis() {
    const before = { scripts: await scripts(), sections };
    await waitFor(() => sections > before.sections + 300);
    return (await scripts()) - before.scripts < (sections - before.sections) / 10;
  });
  await Promise.all([stop(), other.release()]);
  await emptied(server);
});

test('the loss of a lock that only outliving nested calls hold is logged once', async () => {
  const untilLost = ({ signal }) => once(signal, 'abort');
  let nested;
  await first.withLock('outlived', async () => {
    const { open, opened } = gate();
    const innermost = (lock) => {
      open();
      return untilLost(lock);
    };
    nested = first.withLock('outlived', () => first.withLock('outlived', innermost)).catch(({ code }) => code);
    await Promise.race([nested, opened]);
  });
  await second.forceRelease('outlived');

  expect(await nested).toBe('LOCK_LOST');
  expect(logs.filter((line) => line.includes('outlived'))).toEqual([expect.stringMatching(/^error: .*by force/)]);
});

test('forceRelease frees a permit that is being passed on, without waiting out its lease', async () => {
  const allowLoss = (error) => expect(error.code).toBe('LOCK_LOST');
  let stopped = false;
  const callers = Array.from({ length: 4 }, async () => {
    for (;;) {
      if (stopped) return;
      await first.withLock('revoked', { limit: 1, ttl: '10m', wait: '10m' }, () => {}).catch(allowLoss);
    }
  });
  for (let round = 0; round < 50; round++) await second.forceRelease('revoked');
  stopped = true;
  await Promise.all(callers);
  expect((await second.inspect('revoked')).holders).toEqual([]);
});
