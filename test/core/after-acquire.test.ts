import { createHook } from 'node:async_hooks';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { promiseHooks } from 'node:v8';
import { beforeEach, expect, jest, test } from '@jest/globals';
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
      return sleep(10);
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
    setTimeout(() => hook.enable() && earlier.release(), 10);
    const lock = await locks.acquire('k');
    const seen = locks.current('k');
    hook.disable();
    expect(seen).toBe(lock);
  });
});

test('the promise hooks go off when a lock that is never released runs out', async () => {
  const { createHook: real } = promiseHooks;
  let on = 0;
  const spy = jest.spyOn(promiseHooks, 'createHook').mockImplementation((hooks) => {
    const stop = real(hooks);
    on++;
    return () => (on--, stop());
  });
  const lock = await locks.withLock('scope', () => locks.acquire('k', { ttl: 300, renew: false }));
  expect(on).toBe(1);
  await once(lock.signal, 'abort');
  spy.mockRestore();
  expect(on).toBe(0);
});
