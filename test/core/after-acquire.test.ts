import { createHook } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { promiseHooks } from 'node:v8';
import { beforeEach, expect, jest, test } from '@jest/globals';
import { Room } from '../contract/room.js';
import { gate } from '../support/gate.js';
import { useMemoryApp } from './memory-app.js';

const fixture = useMemoryApp();
let locks;
beforeEach(() => void ({ locks } = fixture));

test('a branch that the holder wakes just before it returns a new promise stays outside', async () => {
  await locks.withLock('scope', async () => {
    let wake;
    const woken = new Promise((resolve) => (wake = resolve));
    const holder = async () => {
      await locks.acquire('k');
      wake();
      return setImmediate();
    };
    const [, seen] = await Promise.all([holder(), woken.then(() => locks.current('k'))]);
    expect(seen).toBeUndefined();
  });
});

test('of two jobs that await one grant, only the one that asked is inside', async () => {
  let grant;
  const job = (name) =>
    locks.withLock(name, async () => {
      await (grant ??= locks.acquire('k'));
      return locks.current('k') !== undefined;
    });
  expect(await Promise.all([job('first'), job('second')])).toEqual([true, false]);
});

test('an async hook that is enabled during the wait changes nothing', async () => {
  const earlier = await locks.acquire('k');
  await locks.withLock('scope', async () => {
    const hook = createHook({ before() {} });
    void setImmediate().then(() => hook.enable() && earlier.release());
    const lock = await locks.acquire('k');
    const seen = locks.current('k');
    hook.disable();
    expect(seen).toBe(lock);
  });
});

test('the promise hooks are off while a handle is waited for, and while it is held', async () => {
  const { createHook: real } = promiseHooks;
  let on = 0;
  const spy = jest.spyOn(promiseHooks, 'createHook').mockImplementation((hooks) => {
    const stop = real(hooks);
    on++;
    return () => (on--, stop());
  });
  const earlier = await locks.acquire('k');
  const seen = [];
  const job = locks.withLock('scope', async () => {
    await using lock = await locks.acquire('k');
    await setImmediate();
    seen.push(on, locks.current('k') === lock);
  });
  await setImmediate();
  seen.push(on);
  await earlier.release();
  await job;
  expect(spy).toHaveBeenCalled();
  spy.mockRestore();
  expect(seen).toEqual([0, 0, true]);
});

test('code that awaits the grant long after it came is inside', async () => {
  await locks.withLock('scope', async () => {
    const pending = locks.acquire('k');
    await fixture.clock.advance(100);
    expect(locks.current('k')).toBeUndefined();
    await using lock = await pending;
    expect(locks.current('k')).toBe(lock);
  });
});

test.each([
  ['returns a promise that it made earlier', async ({ acquire, work, wake }) => {
    const working = work(await acquire());
    wake();
    return working;
  }],
  ['returns the promise that the sibling awaits', async ({ acquire, work, wake, woken }) => {
    void work(await acquire());
    void setImmediate().then(wake);
    return woken;
  }],
  ['wakes it from a callback', ({ acquire, work, wake }) => acquire().then((lock) => (void work(lock), wake()))],
  ['returns a lazy thenable', async ({ acquire, work, wake }) => {
    const working = work(await acquire());
    wake();
    // oxlint-disable-next-line unicorn/no-thenable
    return { then: (resolve) => working.then(resolve) };
  }],
])('a sibling waits its turn when the holder %s', async (_, holder) => {
  const [room, woken, done] = [new Room(), gate(), gate()];
  const work = (lock) => room.visit(done.opened).finally(() => lock.release());
  const sibling = async () => {
    await woken.opened;
    await locks.withLock('k', () => room.visit(Promise.resolve()));
  };
  const tools = { acquire: () => locks.acquire('k'), work, wake: woken.open, woken: woken.opened };
  const job = locks.withLock('scope', () => Promise.all([holder(tools), sibling()]));
  await fixture.clock.advance(100);
  done.open();
  await job;
  expect(room).toMatchObject({ visits: 2, peak: 1 });
});

test('a loop that takes a permit, starts work and releases later stays within the limit', async () => {
  const room = new Room();
  await locks.withLock('scope', async () => {
    const running = [];
    for (let job = 0; job < 20; job++) {
      const permit = await locks.acquire('k', { limit: 3 });
      running.push(room.visit(setImmediate()).finally(() => permit.release()));
    }
    await Promise.all(running);
  });
  expect(room).toMatchObject({ visits: 20, peak: 3 });
});

test('withLock re-enters a permit, and tryAcquire takes another', async () => {
  await locks.withLock('k', { limit: 2 }, async ({ token }) => {
    expect(await locks.withLock('k', { limit: 2 }, (lock) => lock.token)).toBe(token);
    await using second = await locks.tryAcquire('k', { limit: 2 });
    expect(second.token).toBeGreaterThan(token);
    expect(await locks.tryAcquire('k', { limit: 2 })).toBeNull();
  });
});
