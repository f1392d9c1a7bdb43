// Runs under each runtime, against the built package. It prints what it saw, and must then end by itself.
import 'reflect-metadata';
import process from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { type LockError, Locked, LockService, RedisLockModule } from 'nestjs-redis-lock';

@Injectable()
class Counter {
  value = 0;

  @Locked({ key: 'counter' })
  async add(): Promise<void> {
    const before = this.value;
    await sleep(1);
    this.value = before + 1;
  }

  @Locked({ key: 'counter' })
  async addTwo(): Promise<void> {
    await this.add();
    await this.add();
  }
}

@Module({ imports: [RedisLockModule.forRoot({ redis: JSON.parse(process.argv[2]!), wait: '5s' })], providers: [Counter] })
class SmokeModule {}

const app = await NestFactory.createApplicationContext(SmokeModule, { logger: ['error'] });
const [locks, counter] = [app.get(LockService), app.get(Counter)];

await Promise.all(Array.from({ length: 10 }, () => counter.addTwo()));

const order: string[] = [];
let detached: Promise<unknown> | undefined;
await locks.withLock('order', async () => {
  detached = locks.withLock('order', () => order.push('detached'));
  await locks.withLock('order', () => order.push('awaited'));
  await sleep(20);
  order.push('parent');
});
await detached;

/** Whether a promise job from outside is inside a lock, when it runs straight after the work that `enter` starts. */
async function bystander(enter: (work: () => void) => Promise<void>): Promise<string> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const seen = promise.then(() => (locks.current() ? 'inside' : 'outside'));
  await enter(() => (resolve(), sleep(1)));
  return seen;
}
const bystanders = [
  await bystander((work) => locks.withLock('seen', work)),
  await bystander((work) => locks.withLock('seen', () => locks.withLock('seen', work))),
];

async function reentersThroughRun(): Promise<boolean> {
  await using lock = await locks.acquire('handle');
  return await lock.run(() => locks.withLock('handle', { wait: 0 }, ({ token }) => token === lock.token));
}
const handles = [await reentersThroughRun(), await locks.withLock('job', reentersThroughRun)];

const held = await locks.acquire('busy');
const busy = await locks.withLock('busy', { wait: 20 }, () => 'entered').catch(({ code }: LockError) => code);
await held.release();

const renewed = await locks.withLock('renewed', { ttl: 600 }, ({ signal }) => sleep(900).then(() => !signal.aborted));

await app.close();
const runtime = ['bun', 'deno', 'node'].find((name) => process.versions[name]);
const entry = import.meta.resolve('nestjs-redis-lock');
console.log(JSON.stringify({ runtime, entry, count: counter.value, order, bystanders, handles, busy, renewed }));
