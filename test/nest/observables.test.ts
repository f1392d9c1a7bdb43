import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { LockBusyError, Locked, LockLostError, LockService } from 'nestjs-redis-lock';
import { InMemoryLockStore, ManualClock } from 'nestjs-redis-lock/testing';
import {
  concatMap,
  defer,
  firstValueFrom,
  isObservable,
  lastValueFrom,
  map,
  NEVER,
  Observable,
  of,
  Subject,
  throwError,
} from 'rxjs';
import { waitFor } from '../support/wait-for.js';
import { boot, isLocked, logs, server } from './fixtures/harness.js';

/** A fresh class for each test, since a method remembers its kind. Each method returns what `make` gives. */
async function start(options = {}, settings = {}) {
  const Lock = () => Locked({ key: 'k', ...options });

  @Injectable()
  class Streams {
    @Lock()
    declared(make): Observable<unknown> {
      return make();
    }

    @Lock()
    undeclared(make) {
      return make();
    }

    @Lock()
    async promised(make) {
      return make();
    }

    @Lock()
    nested(make) {
      return this.undeclared(make);
    }
  }
  const app = await boot({ providers: [Streams] }, { ttl: 1500, ...settings });
  return { streams: app.get(Streams), locks: app.get(LockService) };
}

const probe = () => defer(() => isLocked('k'));
const freed = () => waitFor(async () => !(await isLocked('k')));

describe.each(['declared', 'undeclared', 'promised', 'nested'])('the Observable of the %s method', (name) => {
  // Wrapped in an array, because a first call's result is also awaitable.
  const call = async (streams, make) => [name === 'promised' ? await streams[name](make) : streams[name](make)];

  test('is locked until it ends, and released before it completes', async () => {
    const { streams, locks } = await start();
    const source = new Subject();
    const seen: unknown[] = [];
    locks.events$.subscribe(({ type }) => seen.push(type));

    const [stream] = await call(streams, () => source);
    expect(isObservable(stream)).toBe(true);
    stream.subscribe({ next: (value) => seen.push(value), complete: () => seen.push('complete') });
    await waitFor(() => source.observed);
    source.next(1);
    await setImmediate();
    expect(await isLocked('k')).toBe(true);
    source.next(2);
    source.complete();

    await waitFor(() => seen.includes('complete'));
    expect(seen).toEqual(['acquired', 1, 2, 'released', 'complete']);
  });

  test('shares one hold with the body of the method, and re-enters it', async () => {
    const { streams, locks } = await start({ wait: 0 });

    const [stream] = await call(streams, () => {
      const lock = locks.current('k')!;
      return defer(() => {
        lock.assertHeld();
        return locks.withLock('k', { wait: 0 }, async ({ token }) => token === lock.token);
      });
    });

    expect(await lastValueFrom(stream)).toBe(true);
  });

  test('is released when the subscriber leaves', async () => {
    const { streams } = await start();
    const source = new Subject();
    const [stream] = await call(streams, () => source);
    const subscription = stream.subscribe();
    await waitFor(() => source.observed);

    subscription.unsubscribe();

    expect(source.observed).toBe(false);
    await freed();
  });

  test('is released before its own error is passed on', async () => {
    const { streams } = await start();
    const error = new Error('broken');
    const [stream] = await call(streams, () => throwError(() => error));

    await expect(lastValueFrom(stream)).rejects.toBe(error);
    expect(await isLocked('k')).toBe(false);
  });

  test('stops with LockLostError when the lock is lost', async () => {
    const { streams } = await start({ ttl: 600 });
    const source = new Subject();
    const [stream] = await call(streams, () => source);
    const ended = lastValueFrom(stream).catch((error) => error);
    await waitFor(() => source.observed);

    await server.admin.del('lock:k');

    expect(await ended).toBeInstanceOf(LockLostError);
    expect(source.observed).toBe(false);
  });

  test('aborts the signal while the lock is still held, when the subscriber leaves', async () => {
    const { streams, locks } = await start();
    const source = new Subject();
    const seen: unknown[] = [];
    locks.events$.subscribe(({ type }) => seen.push(type));
    const [stream] = await call(streams, () => {
      const { signal } = locks.current()!;
      signal.addEventListener('abort', () => seen.push(signal.reason.message));
      return source;
    });
    const subscription = stream.subscribe();
    await waitFor(() => source.observed);

    subscription.unsubscribe();

    await waitFor(() => seen.includes('released'));
    expect(seen).toEqual(['acquired', expect.stringContaining('unsubscribed'), 'released']);
  });

  test('leaves the signal alone when it ends by itself', async () => {
    const { streams, locks } = await start();
    const [stream] = await call(streams, () => of(locks.current()!.signal));

    expect((await lastValueFrom(stream)).aborted).toBe(false);
  });

  test('runs its subscriber outside the hold, so that what that locks waits for the end', async () => {
    const { streams, locks } = await start();
    const order: unknown[] = [];
    const step = (n) => setImmediate().then(() => order.push(n));
    const [stream] = await call(streams, () => of(1, 2, 3).pipe(concatMap(step)));

    await lastValueFrom(stream.pipe(concatMap(() => locks.withLock('k', () => order.push('subscriber')))));

    expect(order).toEqual([1, 2, 3, 'subscriber', 'subscriber', 'subscriber']);
  });

  test("runs its subscriber inside the subscriber's own holds", async () => {
    const { streams, locks } = await start();

    const seen = await locks.withLock('outer', async () => {
      const [stream] = await call(streams, () => of(1));
      return lastValueFrom(stream.pipe(map(() => [locks.current('outer')?.key, locks.current('k')])));
    });

    expect(seen).toEqual(['outer', undefined]);
  });

  test('re-enters a hold in which it is subscribed to', async () => {
    const { streams, locks } = await start({ wait: 0 });

    await locks.withLock('k', async ({ token }) => {
      const [stream] = await call(streams, () => of(locks.current()!.token));
      expect(await lastValueFrom(stream)).toBe(token);
    });
  });
});

describe('the Observable of an async method', () => {
  async function startOnClock(options = {}) {
    const clock = new ManualClock();
    const { streams, locks } = await start(options, { redis: undefined, store: new InMemoryLockStore({ clock }) });
    const isHeld = async () => (await locks.inspect('k')).holders.length > 0;
    return { streams, locks, clock, isHeld };
  }

  test("keeps the method's hold for a subscriber who comes within wait", async () => {
    const { streams, locks, clock, isHeld } = await startOnClock({ wait: '5s' });
    const stream = await streams.promised(() => {
      const { token } = locks.current()!;
      return defer(() => of(locks.current()!.token - token));
    });

    await clock.advance(4999);

    expect(await isHeld()).toBe(true);
    expect(await lastValueFrom(stream)).toBe(0);
    expect(await isHeld()).toBe(false);
  });

  test('frees the lock after wait, and fails a later subscriber without running', async () => {
    const { streams, clock, isHeld } = await startOnClock({ wait: '5s' });
    let runs = 0;
    const stream = await streams.promised(() => defer(() => of(++runs)));

    await clock.advance(5001);

    expect(await isHeld()).toBe(false);
    await expect(lastValueFrom(stream)).rejects.toThrow(/released before this subscription.*defer/);
    expect(runs).toBe(0);
  });

  test('waits without end for its subscriber when wait is Infinity', async () => {
    const { streams, clock } = await startOnClock({ wait: Infinity });
    const stream = await streams.promised(() => of('ran'));

    await clock.advance('1m');

    expect(await lastValueFrom(stream)).toBe('ran');
  });

  test('fails a second subscriber', async () => {
    const { streams } = await startOnClock();
    const stream = await streams.promised(() => of('ran'));

    expect(await lastValueFrom(stream)).toBe('ran');
    await expect(lastValueFrom(stream)).rejects.toThrow(LockLostError);
  });
});

test('an async method that first gave plain values still keeps its lock for an Observable', async () => {
  const { streams, locks } = await start();
  const token = () => locks.current('k')!.token;
  await streams.promised(token);
  await streams.promised(token);

  for (let round = 0; round < 2; round++) {
    const stream = await streams.promised(() => {
      const inBody = token();
      return defer(async () => [await isLocked('k'), token() === inBody]);
    });

    expect(await lastValueFrom(stream)).toEqual([true, true]);
    expect(await isLocked('k')).toBe(false);
  }
});

describe('a method that is declared to return an Observable', () => {
  test('runs once for each subscription, and not before', async () => {
    const { streams } = await start();
    let runs = 0;

    const stream = streams.declared(() => of(++runs));

    expect(await isLocked('k')).toBe(false);
    expect(runs).toBe(0);
    expect([await lastValueFrom(stream), await lastValueFrom(stream)]).toEqual([1, 2]);
  });

  test('stops waiting when the subscriber leaves, and never runs', async () => {
    const { streams } = await start({ wait: Infinity });
    const elsewhere = (await boot()).get(LockService);
    const lock = await elsewhere.acquire('k');
    let runs = 0;
    const subscription = streams.declared(() => of(++runs)).subscribe();
    await waitFor(async () => (await elsewhere.inspect('k')).waiting === 1);

    subscription.unsubscribe();
    await waitFor(async () => (await elsewhere.inspect('k')).waiting === 0);
    await lock.release();

    expect(await lastValueFrom(streams.declared(() => of(runs)))).toBe(0);
  });

  test('reports a busy lock and a failed key function through the stream', async () => {
    const { streams, locks } = await start({ wait: 0, key: ([make]) => make.key.trim() });
    await using _ = await locks.acquire('k');

    await expect(lastValueFrom(streams.declared({ key: 'k' }))).rejects.toThrow(LockBusyError);
    await expect(lastValueFrom(streams.declared({}))).rejects.toThrow(/reading 'trim'/);
  });

  test('emits undefined when it skips', async () => {
    const { streams, locks } = await start({ onBusy: 'skip' });
    await using _ = await locks.acquire('k');

    expect(await firstValueFrom(streams.declared(() => NEVER))).toBeUndefined();
  });
});

describe('a method whose kind is not declared', () => {
  test('starts without being awaited, and gives plain promises once it has returned one', async () => {
    const { streams } = await start();
    let locked;

    streams.undeclared(async () => (locked = await isLocked('k')));
    await waitFor(() => locked !== undefined);
    const second = streams.undeclared(() => isLocked('k'));

    expect(locked).toBe(true);
    expect(second).toBeInstanceOf(Promise);
    expect(await second).toBe(true);
  });

  test('can be awaited, caught and finished on its first call', async () => {
    const fail = () => Promise.reject(new Error('broken'));

    expect(await (await start()).streams.nested(() => isLocked('k'))).toBe(true);
    expect(await (await start()).streams.undeclared(fail).catch(({ message }) => message)).toBe('broken');
    await expect((await start()).streams.undeclared(fail).finally(() => {})).rejects.toThrow('broken');
  });

  test('gives plain, cold Observables once it has returned one', async () => {
    const { streams } = await start();
    await lastValueFrom(streams.undeclared(probe));

    const second = streams.undeclared(probe);

    expect('then' in second).toBe(false);
    expect(await lastValueFrom(second)).toBe(true);
  });

  test('can be subscribed to again after its first attempt found the lock busy', async () => {
    const { streams, locks } = await start({ wait: 0 });
    const lock = await locks.acquire('k');
    const stream = streams.undeclared(probe);

    await expect(lastValueFrom(stream)).rejects.toThrow(LockBusyError);
    await lock.release();
    expect(await lastValueFrom(stream)).toBe(true);
  });

  test('logs the failure of a first call that nobody follows', async () => {
    const { streams } = await start();

    streams.undeclared(() => Promise.reject(new Error('unwatched')));

    await waitFor(() => logs.length > 0);
    expect(logs).toEqual([expect.stringContaining('unwatched')]);
  });
});
