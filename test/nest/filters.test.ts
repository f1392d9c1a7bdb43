import { describe, expect, test } from '@jest/globals';
import { Catch, Controller, Get, HttpException, Injectable, Module, UseFilters, UseGuards } from '@nestjs/common';
import { APP_FILTER, BaseExceptionFilter } from '@nestjs/core';
import { LockBusyError, Locked, LockError, LockLostError, LockService } from 'nestjs-redis-lock';
import { BUSY, LockingGuard } from './fixtures/busy.js';
import { listen, PLATFORMS } from './fixtures/http.js';

let caught;

/** Notes the exception, and answers with `status`. */
function filterFor(status: number, ...types) {
  @Catch(...types)
  class Filter extends BaseExceptionFilter {
    override catch(exception, host) {
      caught = exception;
      super.catch(new HttpException('filtered', status), host);
    }
  }
  return Filter;
}

@Injectable()
class LockingMiddleware {
  constructor(readonly locks: LockService) {}

  use(_request, _response, next) {
    return this.locks.withLock('secret', { wait: 0 }, () => next());
  }
}

@Controller()
class Routes {
  @Get('handler')
  @Locked({ key: 'secret', wait: 0 })
  async handler() {}

  @Get('guard')
  @UseGuards(LockingGuard)
  guard() {}

  @Get('middleware')
  middleware() {}

  @Get('own-filter')
  @UseFilters(filterFor(423, LockBusyError))
  ownFilter() {
    return this.handler();
  }
}

@Module({ controllers: [Routes] })
class RoutesModule {
  configure(consumer) {
    consumer.apply(LockingMiddleware).forRoutes('middleware');
  }
}

describe.each(PLATFORMS)('on %s', (platform) => {
  async function getBusy(path, { filters = [] as any[], options = {}, setUp = (_app): unknown => undefined } = {}) {
    const providers = filters.map((useClass) => ({ provide: APP_FILTER, useClass }));
    const { get, locks } = await listen({ imports: [RoutesModule], providers }, options, platform, setUp);
    await using _ = await locks.acquire('secret');
    caught = undefined;
    return await get(path);
  }

  test("a route's own filter for LockBusyError fires", async () => {
    expect((await getBusy('/own-filter')).status).toBe(423);
  });

  describe.each(['/handler', '/guard', '/middleware'])('a busy lock in %s', (path) => {
    test('is 409 with Retry-After', async () => {
      const { status, body, headers } = await getBusy(path);

      expect([status, body, headers.get('retry-after')]).toEqual([409, { statusCode: 409, ...BUSY }, '1']);
    });

    test('fires the filter for its class, with its fields', async () => {
      const filters = [filterFor(400), filterFor(423, LockBusyError), filterFor(410, LockLostError)];

      expect((await getBusy(path, { filters })).status).toBe(423);
      expect([caught instanceof LockError, caught.key, caught.code]).toEqual([true, 'secret', 'LOCK_BUSY']);
      expect(caught.cause.message).toContain('secret');
    });

    test('reaches a catch-all filter as an HttpException that is safe to send', async () => {
      const Filter = filterFor(418);
      const setUp = (app) => app.useGlobalFilters(new Filter(app.getHttpAdapter()));

      expect((await getBusy(path, { setUp })).status).toBe(418);
      expect([caught instanceof HttpException, caught.getStatus()]).toEqual([true, 409]);
      expect(JSON.stringify([caught, caught.message, caught.stack])).not.toContain('secret');
    });

    test('becomes what mapError returns', async () => {
      const options = { mapError: () => new HttpException('mapped', 429) };

      expect((await getBusy(path, { options })).status).toBe(429);
    });
  });
});
