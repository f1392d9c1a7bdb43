import { setImmediate } from 'node:timers/promises';
import { expect, jest, test } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { AggregateRoot, CommandBus, CommandHandler, CqrsModule, EventBus, EventPublisher, EventsHandler } from '@nestjs/cqrs';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { Locked, LockService } from 'nestjs-redis-lock';
import { boot } from '../nest/fixtures/harness.js';
import { waitFor } from '../support/wait-for.js';

class Paid {}
class Pay {}
class Order extends AggregateRoot {}

async function start() {
  const order = [];

  @Injectable()
  class Ledger {
    @Locked({ key: 'k', wait: 3000 })
    async write() {
      order.push('listener');
    }
  }

  /** Each awaits the lock, so only the publisher knows that nobody waits for the listener. */
  @EventsHandler(Paid)
  @CommandHandler(Pay)
  class Listeners {
    constructor(private readonly ledger: Ledger) {}

    @OnEvent('paid')
    @OnEvent('paid.later', { async: true })
    async handle() {
      await this.ledger.write();
    }

    @OnEvent('locked')
    @Locked({ key: 'k' })
    async locked() {
      order.push('listener');
    }

    async execute() {
      await this.ledger.write();
    }
  }

  const app = await boot({
    imports: [EventEmitterModule.forRoot(), CqrsModule.forRoot()],
    providers: [Ledger, Listeners],
  });
  async function orderOf(publish) {
    await app.get(LockService).withLock('k', async () => {
      await publish(app);
      for (let turn = 0; turn < 5; turn++) await setImmediate();
      order.push('publisher');
    });
    await waitFor(() => order.length === 2);
    return order;
  }
  return { app, orderOf };
}

function commit(app) {
  const order = app.get(EventPublisher).mergeObjectContext(new Order());
  order.apply(new Paid());
  order.commit();
}

test.each([
  ['emit', (app) => app.get(EventEmitter2).emit('paid')],
  ['emit, to an async listener', (app) => app.get(EventEmitter2).emit('paid.later')],
  ['emit, to a @Locked listener', (app) => app.get(EventEmitter2).emit('locked')],
  ['publish', (app) => app.get(EventBus).publish(new Paid())],
  ['publishAll', (app) => app.get(EventBus).publishAll([new Paid()])],
  ["an aggregate's commit", commit],
])('what is started by %s runs after the hold', async (_, publish) => {
  expect(await (await start()).orderOf(publish)).toEqual(['publisher', 'listener']);
});

test.each([
  ['emitAsync', (app) => app.get(EventEmitter2).emitAsync('paid')],
  ['a command', (app) => app.get(CommandBus).execute(new Pay())],
])('what is awaited through %s re-enters', async (_, publish) => {
  expect(await (await start()).orderOf(publish)).toEqual(['listener', 'publisher']);
});

test("emit keeps its result, and a spy on the emitter's class still sees it", async () => {
  const emitter = (await start()).app.get(EventEmitter2);
  emitter.on('heard', () => {});
  const spy = jest.spyOn(EventEmitter2.prototype, 'emit');

  expect([emitter.emit('heard', 1), emitter.emit('unheard')]).toEqual([true, false]);
  expect(spy.mock.calls).toEqual([['heard', 1], ['unheard']]);
  spy.mockRestore();
});

test("a test's mock of the emitter stays a mock", async () => {
  const emitter = { emit: jest.fn(), emitAsync: jest.fn(), onAny: jest.fn() };
  await boot({ providers: [{ provide: EventEmitter2, useValue: emitter }] });

  emitter.emit('paid');

  expect(emitter.emit).toHaveBeenCalledWith('paid');
});
