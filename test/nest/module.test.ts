import { describe, expect, test } from '@jest/globals';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import {
  Locked,
  LockLostError,
  LockService,
  LockStore,
  LockUnavailableError,
  LockUsageError,
  RedisLockModule,
} from 'nestjs-redis-lock';
import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import { setTimeout as sleep } from 'node:timers/promises';
import { startProxy } from '../support/proxy.js';
import { waitFor } from '../support/wait-for.js';
import { afterTest, boot, closing, gate, isLocked, logger, server } from './fixtures/harness.js';

const start = async (...imports) =>
  closing(await Test.createTestingModule({ imports }).setLogger(logger).compile()).init();

@Injectable()
class Jobs {
  @Locked({ key: 'job' })
  async run(work) {
    return work();
  }
}

@Module({ providers: [Jobs] })
class JobsModule {}

describe('forRootAsync', () => {
  @Injectable()
  class Config {
    async createRedisLockOptions() {
      return { redis: server.url, prefix: 'async:', ttl: '5000' };
    }
  }

  @Module({ providers: [Config], exports: [Config] })
  class ConfigModule {}

  test.each([
    [
      'useFactory',
      { imports: [ConfigModule], inject: [Config], useFactory: (config) => config.createRedisLockOptions() },
    ],
    ['useClass', { useClass: Config }],
    ['useExisting', { imports: [ConfigModule], useExisting: Config }],
  ])('takes its options from %s, and serves modules that do not import it', async (_, options) => {
    const app = await start(JobsModule, RedisLockModule.forRootAsync(options));

    expect(await app.get(Jobs).run(() => isLocked('job', 'async:'))).toBe(true);
  });

  test('refuses a factory that returns nothing', async () => {
    const module = RedisLockModule.forRootAsync({ useFactory: () => undefined as never });

    await expect(start(module)).rejects.toThrow(/needs options such as .* got undefined/);
  });
});

describe('a bad configuration', () => {
  const redis = 'redis://:hunter2@127.0.0.1:1';

  test.each([
    ['no options', undefined, /needs options/],
    ['a URL in place of options', redis, /needs options .* got string/],
    ['no store', {}, /redis.*cluster.*quorum.*store/],
    ['an unset URL', { redis: undefined }, /redis/],
    ['two stores', { redis, store: new InMemoryLockStore() }, /redis.*store/],
    ['an unknown option', { redis, tll: 5000 }, /no option 'tll'/],
    ['a mapError that is no function', { redis, mapError: 409 }, /mapError .* 409/],
    ['a ttl in seconds', { redis, ttl: 30 }, /ttl.*(ms|milliseconds)/],
    ['a negative wait', { redis, wait: -1 }, /wait/],
    ['a shutdownTimeout that is no duration', { redis, shutdownTimeout: 'soon' }, /shutdownTimeout/],
  ])('fails the boot by name, with no password: %s', async (_, options, message) => {
    const error = await start(RedisLockModule.forRoot(options as never)).catch((thrown) => thrown);

    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('hunter2');
  });

  test('fails the boot when the module is imported without forRoot', async () => {
    await expect(start(RedisLockModule)).rejects.toThrow(/forRoot/);
  });
});

describe('a second forRoot', () => {
  const store = new InMemoryLockStore();
  const redis = 'redis://:hunter2@127.0.0.1:1';

  test.each([
    ['ttl, wait', { store, ttl: 500 }, { store, wait: 0 }],
    ['store', { store }, { store: new InMemoryLockStore() }],
    ['redis', { redis }, { redis: `${redis}/2` }],
  ])('is refused when it differs in %s', async (names, first, second) => {
    const modules = [RedisLockModule.forRoot(first), RedisLockModule.forRootAsync({ useFactory: async () => second })];
    const error = await start(...modules).catch((thrown) => thrown);

    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toContain(`imported twice in one app, with different values for ${names}.`);
    expect(error.message).not.toContain('hunter2');
  });

  test('is accepted with equal options', async () => {
    const module = () => RedisLockModule.forRoot({ redis: { host: server.host, port: server.port } });
    const app = await start(module(), module(), JobsModule);

    expect(await app.get(Jobs).run(() => isLocked('job'))).toBe(true);
  });
});

describe('overriding LockStore', () => {
  async function startWith(store, options) {
    const module = await Test.createTestingModule({ imports: [RedisLockModule.forRoot(options), JobsModule] })
      .overrideProvider(LockStore)
      .useValue(store)
      .setLogger(logger)
      .compile();
    return closing(module).init();
  }

  test('opens no connection, and still excludes', async () => {
    const proxy = await startProxy(server);
    afterTest(() => proxy.stop());
    const app = await startWith(new InMemoryLockStore(), { redis: proxy.url });
    const steps: string[] = [];
    const work = async () => {
      steps.push('in');
      await sleep(5);
      steps.push('out');
    };

    await Promise.all([app.get(Jobs).run(work), app.get(Jobs).run(work)]);
    await app.close();

    expect(steps).toEqual(['in', 'out', 'in', 'out']);
    expect(proxy.accepted).toBe(0);
  });

  test('needs no Redis URL, and lets a test lose the lock', async () => {
    const store = new InMemoryLockStore();
    const app = await startWith(store, { redis: undefined });

    await expect(app.get(Jobs).run(() => store.simulateLoss('job'))).rejects.toThrow(LockLostError);
  });
});

describe("the app's life", () => {
  test('a standalone context locks, from onModuleInit to onModuleDestroy', async () => {
    const seen: boolean[] = [];

    @Injectable()
    class Migrations {
      @Locked({ key: 'migrate' })
      async onModuleInit() {
        seen.push(await isLocked('migrate'));
      }

      @Locked({ key: 'flush' })
      async onModuleDestroy() {
        seen.push(await isLocked('flush'));
      }
    }

    @Module({ imports: [RedisLockModule.forRoot({ redis: server.url })], providers: [Migrations] })
    class AppModule {}

    const app = await NestFactory.createApplicationContext(AppModule, { logger, abortOnError: false });
    await app.close();

    expect(seen).toEqual([true, true]);
  });

  test('close waits for a locked job, renews its lease meanwhile, and refuses new calls', async () => {
    const proxy = await startProxy(server);
    afterTest(() => proxy.stop());
    const app = await boot({ providers: [Jobs] }, { redis: proxy.url, ttl: 900 });
    const { open, opened } = gate();
    const job = app.get(Jobs).run(() => opened.then(() => 'done'));
    await waitFor(() => isLocked('job'));

    const closed = app.close();
    await sleep(1200);
    expect(await isLocked('job')).toBe(true);
    await expect(app.get(LockService).acquire('other')).rejects.toThrow(LockUnavailableError);
    open();

    expect(await job).toBe('done');
    await closed;
    expect(await isLocked('job')).toBe(false);
    await waitFor(() => proxy.connections === 0);
  });
});
