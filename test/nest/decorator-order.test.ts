import { describe, expect, test } from '@jest/globals';
import { applyDecorators, Body, Controller, Get, Injectable, Param, Post, Query, UseGuards } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { ClientProxyFactory, MessagePattern, Payload, Transport } from '@nestjs/microservices';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { ApiOperation, ApiProperty, ApiResponse, DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { LockBusyError, Locked, LockService } from 'nestjs-redis-lock';
import { catchError, lastValueFrom, of } from 'rxjs';
import { waitFor } from '../support/wait-for.js';
import { afterTest, boot, closing, compile, isLocked } from './fixtures/harness.js';
import { listen } from './fixtures/http.js';

/** Like `@Transactional`: replaces the method with a `(...args)` function, and commits after it. */
const Transactional = (commit) => (_prototype, _name, descriptor) => {
  const method = descriptor.value;
  descriptor.value = async function (...args) {
    const result = await method.apply(this, args);
    await commit();
    return result;
  };
};

describe.each(['above', 'below'])('@Locked %s', (place) => {
  // Decorators apply from the bottom up, and applyDecorators from left to right.
  const LockedWith = (options, ...others) =>
    applyDecorators(...(place === 'above' ? [...others, Locked(options)] : [Locked(options), ...others]));

  test('@Get and @UseGuards: still routed, guarded and locked', async () => {
    const guard = { canActivate: (context) => context.switchToHttp().getRequest().headers.pass === 'yes' };

    @Controller()
    class Routes {
      @LockedWith({ key: ([id]) => `item:${id}` }, Get(':id'), UseGuards(guard))
      async item(@Param('id') id: string) {
        return { locked: await isLocked(`item:${id}`) };
      }
    }
    const { get } = await listen({ controllers: [Routes] });

    expect((await get('/7')).status).toBe(403);
    expect((await get('/7', { pass: 'yes' })).body).toEqual({ locked: true });
  });

  test('a (...args) wrapper: the same key, and the outer one ends last', async () => {
    let lockedAtCommit;

    @Injectable()
    class Orders {
      @LockedWith(
        { key: ([, sku]) => `stock:${sku}` },
        Transactional(async () => (lockedAtCommit = await isLocked('stock:7'))),
      )
      async place(_user: string, sku: number) {
        return isLocked(`stock:${sku}`);
      }
    }
    const app = await boot({ providers: [Orders] });

    expect(await app.get(Orders).place('ann', 7)).toBe(true);
    expect(lockedAtCommit).toBe(place === 'above');
  });

  test('another @Locked: both keys are held', async () => {
    @Injectable()
    class Orders {
      @LockedWith({ key: 'a' }, Locked({ key: 'b' }))
      async place() {
        return [await isLocked('a'), await isLocked('b')];
      }
    }

    expect(await (await boot({ providers: [Orders] })).get(Orders).place()).toEqual([true, true]);
  });

  test('@Cron: still scheduled and locked', async () => {
    const seen: boolean[] = [];

    @Injectable()
    class Jobs {
      @LockedWith({ key: 'report' }, Cron('0 0 1 1 *', { name: 'report' }))
      async report() {
        seen.push(await isLocked('report'));
      }
    }
    const app = await boot({ imports: [ScheduleModule.forRoot()], providers: [Jobs] });

    await app.get(SchedulerRegistry).getCronJob('report').fireOnTick();

    expect(await waitFor(() => seen.length > 0 && seen)).toEqual([true]);
  });

  test('@OnEvent: still subscribed and locked', async () => {
    @Injectable()
    class Listener {
      @LockedWith({ key: ([{ id }]) => `order:${id}` }, OnEvent('paid'))
      async onPaid({ id }) {
        return isLocked(`order:${id}`);
      }
    }
    const app = await boot({ imports: [EventEmitterModule.forRoot()], providers: [Listener] });

    expect(await app.get(EventEmitter2).emitAsync('paid', { id: 7 })).toEqual([true]);
  });

  test('@MessagePattern: still handled and locked, with lock errors left unmapped', async () => {
    @Controller()
    class Handlers {
      @LockedWith({ key: ([id], context) => `${context.getType()}:${id}`, wait: 0 }, MessagePattern('ship'))
      async ship(@Payload() id: number) {
        return isLocked(`rpc:${id}`);
      }
    }
    const module = await compile({ controllers: [Handlers] }, { mapError: () => new Error('mapped') });
    const options = { host: '127.0.0.1', port: 0 };
    const app = closing(module.createNestMicroservice({ transport: Transport.TCP, options }));
    app.useGlobalFilters({ catch: (error) => of({ isBusyError: error instanceof LockBusyError }) });
    await app.listen();
    const { port } = app.unwrap().address();
    const client = ClientProxyFactory.create({ transport: Transport.TCP, options: { ...options, port } });
    afterTest(() => client.close());
    const ship = () => lastValueFrom(client.send('ship', 7).pipe(catchError((error) => of(error))));

    expect(await ship()).toBe(true);
    await using _ = await app.get(LockService).acquire('rpc:7');
    expect(await ship()).toEqual({ isBusyError: true });
  });

  test("Swagger's decorators: the OpenAPI document is as without it", async () => {
    class OrderDto {
      @ApiProperty()
      userId!: string;
    }
    async function documentWith(Decorate) {
      @Controller('sales')
      class Sales {
        @Decorate(Post(':sku'), ApiOperation({ summary: 'Buy' }), ApiResponse({ status: 201, type: OrderDto }))
        async buy(@Param('sku') _sku: string, @Body() _order: OrderDto, @Query('count') _count: number) {}
      }
      const { app } = await listen({ controllers: [Sales] });
      return SwaggerModule.createDocument(app, new DocumentBuilder().build());
    }

    const locked = await documentWith((...others) => LockedWith({ key: 'k' }, ...others));

    expect(locked).toEqual(await documentWith(applyDecorators));
    expect(locked.paths['/sales/{sku}'].post).toMatchObject({
      operationId: expect.stringMatching(/_buy$/),
      summary: 'Buy',
    });
  });
});
