import { describe, expect, test } from '@jest/globals';
import { Controller, Get, Inject, Injectable, Scope } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Locked, LockUnavailableError, LockUsageError } from 'nestjs-redis-lock';
import { boot, closing, isLocked } from './fixtures/harness.js';
import { listen } from './fixtures/http.js';

/** Which of two apps' locks the caller is under. */
const holders = async () => ({ first: await isLocked('k', 'first:'), second: await isLocked('k', 'second:') });
const FIRST = { first: true, second: false };
const SECOND = { first: false, second: true };

class Base {
  runs = 0;

  @Locked({ key: 'k' })
  async work() {
    this.runs++;
    return holders();
  }
}

@Injectable()
class Heir extends Base {}

const provide = 'subject';
const KINDS = {
  'a singleton': () => ({ provide, useClass: Base }),
  'a subclass': () => ({ provide, useClass: Heir }),
  'a request-scoped class': () => ({ provide, useClass: Base, scope: Scope.REQUEST }),
  'a transient class': () => ({ provide, useClass: Base, scope: Scope.TRANSIENT }),
  'a value': () => ({ provide, useValue: new Base() }),
  'a factory': () => ({ provide, useFactory: () => new Base() }),
  'an async factory': () => ({ provide, useFactory: async () => new Base() }),
  'a transient factory': () => ({ provide, useFactory: () => new Base(), scope: Scope.TRANSIENT }),
};

@Injectable()
class Consumer {
  constructor(@Inject(provide) readonly subject: Base) {}
}

describe('with two apps in one process', () => {
  test.each(Object.entries(KINDS))('%s locks in its own app', async (_, provider) => {
    const first = await boot({ providers: [provider(), Consumer] }, { prefix: 'first:' });
    const second = await boot({ providers: [provider(), Consumer] }, { prefix: 'second:' });

    expect(await (await first.resolve(Consumer)).subject.work()).toEqual(FIRST);
    expect(await (await second.resolve(Consumer)).subject.work()).toEqual(SECOND);
  });

  test("a request-scoped factory and a bare instance lock in the request's app", async () => {
    @Controller()
    class Routes {
      constructor(@Inject(provide) readonly subject: Base) {}

      @Get()
      @Locked({ key: 'route' })
      async both() {
        return [await this.subject.work(), await new Base().work()];
      }
    }
    const providers = [{ provide, useFactory: () => new Base(), scope: Scope.REQUEST }];
    const first = await listen({ controllers: [Routes], providers }, { prefix: 'first:' });
    const second = await listen({ controllers: [Routes], providers }, { prefix: 'second:' }, 'Fastify');

    expect((await first.get('/')).body).toEqual([FIRST, FIRST]);
    expect((await second.get('/')).body).toEqual([SECOND, SECOND]);
  });

  test("a factory's instance keeps to its own app when another app's request calls it", async () => {
    const first = await boot({ providers: [KINDS['a factory']()] }, { prefix: 'first:' });

    @Controller()
    class Routes {
      @Get()
      call() {
        return first.get(provide).work();
      }
    }
    const second = await listen({ controllers: [Routes] }, { prefix: 'second:' });

    expect((await second.get('/')).body).toEqual(FIRST);
  });

  test('a value that outlives its app is refused, until the next app provides it', async () => {
    const provider = KINDS['a value']();
    const first = await boot({ providers: [provider] }, { prefix: 'first:' });
    expect(await provider.useValue.work()).toEqual(FIRST);

    await first.close();
    await expect(provider.useValue.work()).rejects.toThrow(LockUnavailableError);

    await boot({ providers: [provider] }, { prefix: 'second:' });
    expect(await provider.useValue.work()).toEqual(SECOND);
  });
});

test("a factory's instance is locked in its onModuleInit", async () => {
  class Seeder {
    locked = false;

    @Locked({ key: 'seed' })
    async onModuleInit() {
      this.locked = await isLocked('seed');
    }
  }
  const app = await boot({ providers: [{ provide, useFactory: () => new Seeder() }] });

  expect(app.get(provide).locked).toBe(true);
});

describe('where no LockService can be found, the method does not run', () => {
  async function expectRefusal(subject, call = () => subject.work()) {
    const error = await call().catch((thrown) => thrown);

    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toMatch(/Base\.work\(\) is @Locked.*Import RedisLockModule\.forRoot/);
    expect(subject.runs).toBe(0);
  }

  test('in an app without the module, though another app has it', async () => {
    await boot({ providers: [Base] });
    const bare = await closing(await Test.createTestingModule({ providers: [Base] }).compile()).init();

    await expectRefusal(bare.get(Base));
  });

  test('on an instance made with new', async () => {
    await boot({ providers: [Base] });

    await expectRefusal(new Base());
  });

  test('when it is detached from its instance', async () => {
    const subject = (await boot({ providers: [Base] })).get(Base);

    await expectRefusal(subject, subject.work);
  });
});
