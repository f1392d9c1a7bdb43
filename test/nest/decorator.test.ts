import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { Injectable, NotFoundException } from '@nestjs/common';
import { LockBusyError, Locked, LockService, LockUnavailableError, LockUsageError } from 'nestjs-redis-lock';
import { startProxy } from '../support/proxy.js';
import { waitFor } from '../support/wait-for.js';
import { afterTest, boot, gate, isLocked, server } from './fixtures/harness.js';

/** Boots a provider whose `run(work, ...args)` has these options. */
async function subjectWith(options, moduleOptions?) {
  @Injectable()
  class Subject {
    @Locked(options)
    async run(work, ...args) {
      return work.apply(this, args);
    }
  }
  const app = await boot({ providers: [Subject] }, moduleOptions);
  return { subject: app.get(Subject), locks: app.get(LockService) };
}

async function holdElsewhere(key, options?) {
  const lock = await (await boot()).get(LockService).acquire(key, options);
  afterTest(() => lock.release());
  return lock;
}

const mustNotRun = () => {
  throw new Error('The method ran');
};

describe('a @Locked method', () => {
  test('gets its instance and arguments, runs under the key, and has released when it returns', async () => {
    const { subject } = await subjectWith({ key: ([, sku]) => `stock:${sku}` });

    const seen = await subject.run(
      async function (this: unknown, ...args) {
        return [this === subject, args, await isLocked('stock:7')];
      },
      7,
      'more',
    );

    expect(seen).toEqual([true, [7, 'more'], true]);
    expect(await isLocked('stock:7')).toBe(false);
  });

  test('takes turns with another class and with LockService on the same key', async () => {
    @Injectable()
    class Other {
      @Locked({ key: 'k' })
      async run(work) {
        return work();
      }
    }
    const { subject, locks } = await subjectWith({ key: 'k' });
    const other = (await boot({ providers: [Other] })).get(Other);
    let count = 0;
    const increment = async () => {
      const read = count;
      await sleep(2);
      count = read + 1;
    };

    const round = () => [subject.run(increment), other.run(increment), locks.withLock('k', increment)];
    await Promise.all([...round(), ...round(), ...round()]);

    expect(count).toBe(9);
  });

  test('re-enters with the same token', async () => {
    const { subject, locks } = await subjectWith({ key: 'k', wait: 0 });
    const token = () => locks.current('k')!.token;

    const [outer, inner] = await subject.run(async () => [token(), await subject.run(token)]);

    expect(inner).toBe(outer);
  });

  test('takes several keys', async () => {
    const { subject } = await subjectWith({ key: ([, from, to]) => [from, to] });

    expect(await subject.run(() => Promise.all([isLocked('a'), isLocked('b')]), 'b', 'a')).toEqual([true, true]);
  });

  test.each([[{ mode: 'read' }], [{ limit: 2 }]] as const)('shares the key under %j', async (options) => {
    await holdElsewhere('k', options);
    const { subject, locks } = await subjectWith({ key: 'k', wait: 0, ...options });

    expect(await subject.run(() => locks.current('k') !== undefined)).toBe(true);
  });

  test('leaves the lock with its sibling when it times out', async () => {
    const { subject } = await subjectWith({ key: 'k', wait: 200 });
    const { open, opened } = gate();
    const sibling = subject.run(() => opened.then(() => 'kept'));
    await waitFor(() => isLocked('k'));

    await expect(subject.run(mustNotRun)).rejects.toThrow(LockBusyError);
    expect(await isLocked('k')).toBe(true);
    open();
    expect(await sibling).toBe('kept');
  });

  test('throws its own exception even when the release fails too', async () => {
    const proxy = await startProxy(server);
    afterTest(() => proxy.stop());
    const { subject } = await subjectWith({ key: 'orphan', ttl: 500 }, { redis: proxy.url });
    const exception = new NotFoundException();

    const call = subject.run(() => {
      proxy.refuse();
      throw exception;
    });

    await expect(call).rejects.toBe(exception);
  });
});

describe('a key function', () => {
  test('that throws rejects the call with that error', async () => {
    const error = new Error('no tenant');
    const key = () => {
      throw error;
    };
    const { subject } = await subjectWith({ key });

    await expect(subject.run(mustNotRun)).rejects.toBe(error);
  });

  test.each([[undefined], [''], [7], [[]], [['a', null]], [Promise.resolve('k')]])(
    'that returns %p rejects the call, even one that skips',
    async (key) => {
      const { subject } = await subjectWith({ key: () => key, onBusy: 'skip' });

      await expect(subject.run(mustNotRun)).rejects.toThrow(LockUsageError);
    },
  );
});

describe("onBusy: 'skip'", () => {
  test('gives undefined while the lock is busy, without waiting, and runs once it is free', async () => {
    const lock = await holdElsewhere('k');
    const { subject } = await subjectWith({ key: 'k', onBusy: 'skip' }, { wait: Infinity });

    expect(await subject.run(mustNotRun)).toBeUndefined();
    await lock.release();
    expect(await subject.run(() => 'ran')).toBe('ran');
  });

  test('waits first when it is given a wait', async () => {
    const lock = await holdElsewhere('k');
    const { subject, locks } = await subjectWith({ key: 'k', onBusy: 'skip', wait: '20s' });

    const call = subject.run(() => 'ran');
    await waitFor(async () => (await locks.inspect('k')).waiting === 1);
    await lock.release();

    expect(await call).toBe('ran');
  });

  test('does not hide that a lock inside the method was busy', async () => {
    await holdElsewhere('inner');
    const { subject, locks } = await subjectWith({ key: 'outer', onBusy: 'skip' });

    const call = subject.run(() => locks.acquire('inner', { wait: 0 }));

    await expect(call).rejects.toMatchObject({ code: 'LOCK_BUSY', key: 'inner' });
  });

  test('does not hide that the app has closed', async () => {
    const { subject, locks } = await subjectWith({ key: 'k', onBusy: 'skip' });
    await locks.onApplicationShutdown();

    await expect(subject.run(mustNotRun)).rejects.toThrow(LockUnavailableError);
  });
});

describe('when the class is defined, @Locked refuses', () => {
  test.each([
    ['no options', undefined, /needs a key/],
    ['a bare string', 'k', /needs a key, as in/],
    ['no key', { ttl: 500 }, /needs a key/],
    ['an empty key', { key: '' }, /key/],
    ['a ttl in seconds', { key: 'k', ttl: 10 }, /ttl/],
    ['an unknown option', { key: 'k', timeout: 500 }, /timeout/],
    ['an unknown onBusy', { key: 'k', onBusy: 'retry' }, /onBusy .* 'retry'/],
    ['a signal', { key: 'k', signal: new AbortController().signal }, /no signal/],
  ])('%s', (_, options, message) => {
    expect(() => Locked(options as never)).toThrow(LockUsageError);
    expect(() => Locked(options as never)).toThrow(message);
  });

  test('a static method, which belongs to no app', () => {
    expect(() => {
      class Jobs {
        @Locked({ key: 'k' })
        static async sweep() {}
      }
      return Jobs;
    }).toThrow(/only instance methods, and sweep/);
  });

  test('a property', () => {
    expect(() => {
      class Jobs {
        @(Locked({ key: 'k' }) as PropertyDecorator)
        sweep = async () => {};
      }
      return Jobs;
    }).toThrow(/only instance methods, and sweep/);
  });
});
