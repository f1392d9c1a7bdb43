import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { Catch, Controller, UseFilters, UseGuards } from '@nestjs/common';
import { ClientProxyFactory, EventPattern, MessagePattern, Transport } from '@nestjs/microservices';
import { WsAdapter } from '@nestjs/platform-ws';
import { SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { LockBusyError, Locked, LockService } from 'nestjs-redis-lock';
import { catchError, lastValueFrom, of } from 'rxjs';
import { WebSocket } from 'ws';
import { waitFor } from '../support/wait-for.js';
import { BUSY, LockingGuard } from './fixtures/busy.js';
import { afterTest, closing, compile, isLocked, logs } from './fixtures/harness.js';
import { listen } from './fixtures/http.js';

const REFUSAL = { status: 'error', ...BUSY };

/** Only a request's scope lets the code after `acquire` re-enter. */
async function reenters(locks: LockService) {
  await using lock = await locks.acquire('k');
  return await locks.withLock('k', { wait: 0 }, ({ token }) => token === lock.token);
}

describe('a microservice', () => {
  let steps: string[];

  @Catch(LockBusyError)
  class BusyFilter {
    catch(error: LockBusyError) {
      return of(`busy: ${error.key}`);
    }
  }

  @Controller()
  class Handlers {
    constructor(readonly locks: LockService) {}

    @MessagePattern('scope')
    @Locked({ key: (_, context) => `type:${context?.getType()}` })
    async scope() {
      return isLocked('type:rpc');
    }

    @MessagePattern('reenter')
    reenter() {
      return reenters(this.locks);
    }

    @MessagePattern('handler')
    @Locked({ key: 'secret', wait: 0 })
    async handler() {}

    @MessagePattern('guard')
    @UseGuards(LockingGuard)
    guard() {}

    @MessagePattern('filtered')
    @UseFilters(BusyFilter)
    filtered() {
      return this.handler();
    }

    @EventPattern('event')
    event() {
      return this.handler();
    }

    @EventPattern('patient')
    async patient() {
      steps.push('waiting');
      await this.locks.withLock('secret', () => steps.push('entered'));
    }
  }

  const tcp = (port) => ({ transport: Transport.TCP, options: { host: '127.0.0.1', port } }) as const;

  async function start(kind: string) {
    const module = await compile({ controllers: [Handlers] });
    const app = closing(kind === 'alone' ? module.createNestMicroservice(tcp(0)) : module.createNestApplication());
    const inheritAppConfig = kind === 'inheriting';
    const service = 'connectMicroservice' in app ? app.connectMicroservice(tcp(0), { inheritAppConfig }) : app;
    await app.init();
    await service.listen();
    const client = ClientProxyFactory.create(tcp(service.unwrap().address().port));
    afterTest(() => client.close());
    const send = (pattern) => lastValueFrom(client.send(pattern, {}).pipe(catchError((error) => of(error))));
    return { app, client, send, locks: app.get(LockService) };
  }

  describe.each(['alone', 'hybrid', 'inheriting'])('%s', (kind) => {
    test('has a request scope and an ExecutionContext', async () => {
      const { send } = await start(kind);

      expect([await send('scope'), await send('reenter')]).toEqual([true, true]);
    });

    test('answers with the code, or as a filter for LockBusyError says', async () => {
      const { send, locks } = await start(kind);
      await using _ = await locks.acquire('secret');

      expect([await send('handler'), await send('filtered')]).toEqual([REFUSAL, 'busy: secret']);
    });

    test("never sends the message of a guard's error", async () => {
      const { send, locks } = await start(kind);
      await using _ = await locks.acquire('secret');

      // No global filter reaches a hybrid app's microservice unless it inherits them.
      const expected = kind === 'hybrid' ? { status: 'error', message: 'Internal server error' } : REFUSAL;
      expect(await send('guard')).toEqual(expected);
    });

    test('logs the error of an event, which has no client to tell', async () => {
      const { client, locks } = await start(kind);
      await using _ = await locks.acquire('secret');

      client.emit('event', {});

      expect(await waitFor(() => logs[0])).toContain('"secret"');
    });

    test('serves a handler that is waiting when the app closes', async () => {
      const { app, client, locks } = await start(kind);
      const lock = await locks.acquire('secret');
      steps = [];
      client.emit('patient', {});
      await waitFor(() => steps.length > 0);
      await client.close();

      const closed = app.close();
      await sleep(100);
      await lock.release();
      await closed;

      expect([steps, logs]).toEqual([['waiting', 'entered'], []]);
    });
  });
});

describe('a WebSocket gateway', () => {
  @Catch(LockBusyError)
  class BusyFilter {
    catch(error: LockBusyError, host) {
      host.getArgByIndex(0).send(JSON.stringify({ busy: error.key }));
    }
  }

  @WebSocketGateway()
  class Gateway {
    constructor(readonly locks: LockService) {}

    @SubscribeMessage('reenter')
    reenter() {
      return reenters(this.locks);
    }

    @SubscribeMessage('handler')
    @Locked({ key: (_, context) => (context?.getType() === 'ws' ? 'secret' : 'other'), wait: 0 })
    async handler() {}

    @SubscribeMessage('guard')
    @UseGuards(LockingGuard)
    guard() {}

    @SubscribeMessage('filtered')
    @UseFilters(BusyFilter)
    filtered() {
      return this.handler();
    }
  }

  test.each([
    ['reenter', true],
    ['handler', { event: 'exception', data: REFUSAL }],
    ['guard', { event: 'exception', data: REFUSAL }],
    ['filtered', { busy: 'secret' }],
  ])('answers %s with %j', async (event, answer) => {
    const setUp = (app) => app.useWebSocketAdapter(new WsAdapter(app));
    const { url, locks } = await listen({ providers: [Gateway] }, {}, 'Express', setUp);
    await using _ = await locks.acquire('secret');
    const socket = new WebSocket(url);
    afterTest(() => socket.terminate());
    await once(socket, 'open');

    socket.send(JSON.stringify({ event }));

    expect(JSON.parse(String(...(await once(socket, 'message'))))).toEqual(answer);
  });
});
