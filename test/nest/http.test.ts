import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import {
  Controller,
  Get,
  HttpException,
  NotFoundException,
  Param,
  ParseIntPipe,
  Res,
  Sse,
  UseInterceptors,
} from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { Locked, LockInterceptor, LockService } from 'nestjs-redis-lock';
import { concat, defer, lastValueFrom, NEVER, Observable, of, timeout } from 'rxjs';
import { waitFor } from '../support/wait-for.js';
import { gate, isLocked, logs, server } from './fixtures/harness.js';
import { listen, PLATFORMS } from './fixtures/http.js';

/** What the routes do inside their lock. */
let work: (locks: LockService) => unknown;

@Controller()
class Routes {
  constructor(readonly locks: LockService) {}

  @Get('locked')
  @Locked({ key: 'secret', wait: 0 })
  async locked() {
    return work(this.locks);
  }

  @Get('plain')
  async plain() {
    return work(this.locks);
  }

  @Get('items/:id')
  @Locked({ key: ([id], context) => `${context!.switchToHttp().getRequest().headers.tenant}:${id}` })
  async item(@Param('id', ParseIntPipe) _id: number) {
    return work(this.locks);
  }

  @Get('impatient')
  @UseInterceptors({ intercept: (_, next) => next.handle().pipe(timeout({ each: 50, with: () => of('timed out') })) })
  @Locked({ key: 'secret' })
  async impatient() {
    return work(this.locks);
  }

  @Get('intercepted')
  @UseInterceptors(LockInterceptor)
  async intercepted() {
    return work(this.locks);
  }

  @Get('answered')
  async answered(@Res() response) {
    await response.send('sent');
    return work(this.locks);
  }

  @Get('stream')
  @Locked({ key: 'secret', wait: 0 })
  stream() {
    return defer(async () => work(this.locks));
  }

  @Sse('events')
  @Locked({ key: 'secret' })
  events(): Observable<unknown> {
    return concat(of({ data: 'hello' }), NEVER);
  }
}

describe.each(PLATFORMS)('on %s', (platform) => {
  const serve = (options?) => listen({ controllers: [Routes] }, options, platform);

  describe('a route', () => {
    test('makes its key from the arguments after pipes, and from the request', async () => {
      const { get } = await serve();
      work = async () => ({ locked: await isLocked('acme:7') });

      expect((await get('/items/007', { tenant: 'acme' })).body).toEqual({ locked: true });
    });

    test('keeps its lock when an interceptor times out under it', async () => {
      const { get } = await serve();
      const { open, opened } = gate();
      work = () => opened;

      expect((await get('/impatient')).body).toBe('timed out');
      await waitFor(() => isLocked('secret'));
      await sleep(50);
      expect(await isLocked('secret')).toBe(true);
      open();
    });

    test('that returns an Observable is locked, on the first call and on later ones', async () => {
      const { get } = await serve();
      work = async () => ({ locked: await isLocked('secret') });

      expect([(await get('/stream')).body, (await get('/stream')).body]).toEqual([{ locked: true }, { locked: true }]);
    });

    test('that sends events is locked until the client leaves', async () => {
      const { url } = await serve();
      const reader = (await fetch(`${url}/events`)).body!.pipeThrough(new TextDecoderStream()).getReader();
      await waitFor(async () => (await reader.read()).value!.includes('hello'));

      expect(await isLocked('secret')).toBe(true);
      await reader.cancel();
      await waitFor(async () => !(await isLocked('secret')));
    });
  });

  describe('in a request', () => {
    /** Takes the key, and notes how many were inside at once. */
    function counter() {
      const count = { inside: 0, most: 0, tokens: new Set() };
      const visit = async (locks) => {
        const lock = await locks.acquire('k');
        count.tokens.add(lock.token);
        count.most = Math.max(count.most, ++count.inside);
        await sleep(10);
        count.inside--;
        await lock.release();
      };
      return { count, visit };
    }

    test('the code after acquire re-enters, until it has released', async () => {
      const { get } = await serve();
      work = async (locks) => {
        const lock = await locks.acquire('k');
        const isSameHold = async () => locks.withLock('k', { wait: 0 }, async ({ token }) => token === lock.token);
        const before = await isSameHold();
        await lock.release();
        return { before, after: await isSameHold() };
      };

      expect((await get('/plain')).body).toEqual({ before: true, after: false });
    });

    test.each([
      ['together', () => [0, 0, 0]],
      ['after an await of their own', () => [1, 3, 5]],
    ])('branches that acquire %s take turns', async (_, delays) => {
      const { get } = await serve();
      const { count, visit } = counter();
      work = (locks) => Promise.all(delays().map((ms) => (ms ? sleep(ms).then(() => visit(locks)) : visit(locks))));

      expect((await get('/plain')).status).toBe(200);
      expect(count.most).toBe(1);
    });

    test("a lock that the app's own global interceptor takes is re-entered, and its error is mapped", async () => {
      const useFactory = (locks) => ({
        intercept: (_, next) => defer(() => locks.withLock('secret', { wait: 0 }, () => lastValueFrom(next.handle()))),
      });
      const providers = [{ provide: APP_INTERCEPTOR, useFactory, inject: [LockService] }];
      const { get, locks } = await listen({ controllers: [Routes], providers }, {}, platform);
      work = () => 'entered';

      expect((await get('/locked')).body).toBe('entered');
      await using _ = await locks.acquire('secret');
      expect((await get('/plain')).status).toBe(409);
    });

    test('parallel requests never share a hold', async () => {
      const { get } = await serve();
      const { count, visit } = counter();
      work = visit;

      await Promise.all(Array.from({ length: 8 }, () => get('/plain')));

      expect([count.most, count.tokens.size]).toEqual([1, 8]);
    });

    test('the next request on the same connection does not inherit a hold', async () => {
      const { get } = await serve();
      const taken: unknown[] = [];
      work = async (locks) => void taken.push(await locks.tryAcquire('k'));

      await get('/plain', { connection: 'keep-alive' });
      await get('/plain');

      expect(taken).toEqual([expect.objectContaining({ token: expect.any(Number) }), null]);
      await (taken[0] as AsyncDisposable)[Symbol.asyncDispose]();
    });
  });

  describe('a lock error', () => {
    const body = (statusCode, code) => ({ statusCode, code, message: expect.not.stringMatching(/secret|127\.0/) });

    test.each(['/locked', '/stream', '/plain', '/intercepted'])(
      'is 409 with Retry-After when %s is busy',
      async (path) => {
        const { get, locks } = await serve();
        await using _ = await locks.acquire('secret');
        work = () => locks.acquire('secret', { wait: 0 });

        const response = await get(path);

        expect([response.status, response.headers.get('retry-after')]).toEqual([409, '1']);
        expect(response.body).toEqual(body(409, 'LOCK_BUSY'));
      },
    );

    test('is 503 once locking has shut down', async () => {
      const { get, locks } = await serve();
      await locks.onApplicationShutdown();

      const response = await get('/locked');

      expect([response.status, response.body]).toEqual([503, body(503, 'LOCK_UNAVAILABLE')]);
    });

    test('is 500 when the lock was lost on the way', async () => {
      const { get } = await serve();
      work = () => server.admin.del('lock:secret');

      const response = await get('/locked');

      expect([response.status, response.body]).toEqual([500, body(500, 'LOCK_LOST')]);
    });

    test('is 500 for a bad option, and the log says what to fix', async () => {
      const { get } = await serve();
      work = (locks) => locks.acquire('secret', { ttl: 5 });

      const response = await get('/plain');

      expect([response.status, response.body]).toEqual([500, body(500, 'LOCK_USAGE')]);
      expect(logs).toEqual([expect.stringContaining('ttl')]);
    });

    test('does no harm after the response has been sent', async () => {
      const { get, locks } = await serve();
      await using _ = await locks.acquire('secret');
      const { open, opened } = gate();
      work = () => locks.acquire('secret', { wait: 0 }).finally(open);

      expect((await get('/answered')).body).toBe('sent');
      await opened;
      await sleep(10);
      expect(logs).toEqual([]);
    });

    test('becomes what mapError returns, or the default if that is undefined', async () => {
      const mapError = ({ key }) => (key === 'secret' ? new HttpException({ queue: key }, 429) : undefined);
      const { get, locks } = await serve({ mapError });
      await using _ = await locks.acquire(['secret', 'other']);
      work = () => locks.acquire('other', { wait: 0 });

      expect(await get('/locked')).toMatchObject({ status: 429, body: { queue: 'secret' } });
      expect(await get('/plain')).toMatchObject({ status: 409, body: { code: 'LOCK_BUSY' } });
    });

    test('becomes what mapError throws', async () => {
      const mapError = () => {
        throw new HttpException({ thrown: true }, 429);
      };
      const { get, locks } = await serve({ mapError });
      await using _ = await locks.acquire('secret');

      expect(await get('/locked')).toMatchObject({ status: 429, body: { thrown: true } });
    });

    test("is the only kind that is mapped: the method's own exception stands", async () => {
      const { get } = await serve({ mapError: () => new HttpException('mapped', 429) });
      work = () => Promise.reject(new NotFoundException('no such sale'));

      expect(await get('/locked')).toMatchObject({ status: 404, body: { message: 'no such sale' } });
    });
  });
});
