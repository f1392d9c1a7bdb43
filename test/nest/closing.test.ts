import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { Controller, Get, Global, Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Locked, LockService, RedisLockModule } from 'nestjs-redis-lock';
import { waitFor } from '../support/wait-for.js';
import { boot, closing, gate, isLocked, logger, server } from './fixtures/harness.js';
import { listen } from './fixtures/http.js';

const HOOKS = ['onModuleDestroy', 'beforeApplicationShutdown', 'onApplicationShutdown'];

const rival = async () => (await boot()).get(LockService);
const queued = (locks: LockService, key) => waitFor(async () => (await locks.inspect(key)).waiting === 1);

/** An app with another global module, before or after ours, whose provider runs `work` in that hook. */
async function startWithHook(hook: string, place: string, work: (locks: LockService) => unknown, options = {}) {
  @Global()
  @Module({ providers: [{ provide: 'hooked', useValue: { [hook]: () => work(app.get(LockService)) } }] })
  class Hooked {}

  const ours = RedisLockModule.forRoot({ redis: server.url, ...options });
  const imports = place === 'before' ? [Hooked, ours] : [ours, Hooked];
  const app = closing(await Test.createTestingModule({ imports }).setLogger(logger).compile());
  return app.init();
}

test.each(HOOKS.flatMap((hook) => ['before', 'after'].map((place) => [hook, place])))(
  '%s of a module imported %s ours can wait for a lock',
  async (hook, place) => {
    const other = await rival();
    const lock = await other.acquire('flush');
    let outcome;
    const app = await startWithHook(hook, place, async (locks) => {
      outcome = await locks.withLock('flush', () => 'flushed').catch((error) => error);
    });

    const closed = app.close();
    await waitFor(async () => outcome ?? (await other.inspect('flush')).waiting);
    await lock.release();
    await closed;

    expect(outcome).toBe('flushed');
    await expect(app.get(LockService).acquire('k')).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
  },
);

@Controller()
class Routes {
  static served = 0;

  @Get()
  @Locked({ key: 'order' })
  async order() {
    return ++Routes.served;
  }
}

test.each(['stays', 'has left'])('a waiting request whose client %s gets its lock', async (client) => {
  const other = await rival();
  const lock = await other.acquire('order');
  const { app, url } = await listen({ controllers: [Routes] });
  const leave = new AbortController();
  Routes.served = 0;
  const status = fetch(url, { signal: leave.signal, headers: { connection: 'close' } }).then(
    (response) => response.status,
    () => 'left',
  );
  await queued(other, 'order');
  if (client === 'has left') leave.abort();

  const closed = app.close();
  await sleep(150);
  await lock.release();
  await closed;

  expect([Routes.served, await status]).toEqual([1, client === 'stays' ? 200 : 'left']);
});

test('a leader steps down while other hooks still run', async () => {
  const { open, opened } = gate();
  const app = await startWithHook('beforeApplicationShutdown', 'after', () => opened);
  const leadership = app.get(LockService).lead('leader', ({ signal }) => sleep(60_000, undefined, { signal }));
  await waitFor(() => leadership.isLeader);

  const closed = app.close();
  await waitFor(async () => !(await isLocked('leader')), 2000);

  expect(await app.get(LockService).withLock('k', () => 'granted')).toBe('granted');
  open();
  await closed;
});

test('a hook that waits too long is refused after shutdownTimeout, and holders get as long again', async () => {
  await using _ = await (await rival()).acquire('taken');
  let refused;
  const wait = (locks) =>
    locks.acquire('taken', { wait: Infinity }).catch(({ code }) => (refused = { code, at: performance.now() }));
  const app = await startWithHook('onApplicationShutdown', 'before', wait, { shutdownTimeout: 300 });
  const { signal } = await app.get(LockService).acquire('held');
  let lostAt;
  signal.addEventListener('abort', () => (lostAt = performance.now()));

  const start = performance.now();
  await app.close();

  expect([refused.code, signal.reason.code]).toEqual(['LOCK_UNAVAILABLE', 'LOCK_LOST']);
  expect(refused.at - start).toBeGreaterThan(290);
  expect(lostAt - start).toBeGreaterThan(590);
});

test("a module's own hook still runs, and one that throws does not keep the locks open", async () => {
  const signals: unknown[] = [];

  @Module({})
  class Failing {
    onApplicationShutdown(signal) {
      signals.push(signal);
      throw new Error('failed');
    }
  }
  const module = await Test.createTestingModule({ imports: [Failing, RedisLockModule.forRoot({ redis: server.url })] })
    .setLogger(logger)
    .compile();
  await module.init();

  await module.close('SIGTERM');

  expect(signals).toEqual(['SIGTERM']);
  await expect(module.get(LockService).acquire('k')).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE' });
});
