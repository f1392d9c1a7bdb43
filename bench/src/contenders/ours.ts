import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { LockService } from '../../../lib/index.js';
import { COOLDOWN, LEASE, type Open, PERMITS, type Section, severalKeys, type Target, WEIGHT } from './contender.js';
import { library, lockModule } from './library.js';

@Injectable()
class Decorated {
  @library.Locked({ key: ([key]) => key })
  async run(_key: string, section: Section): Promise<void> {
    return section();
  }
}

export async function boot(target: Target, prefix?: string): Promise<{ service: LockService; decorated: Decorated }> {
  @Module({ imports: [lockModule(target, prefix)], providers: [Decorated] })
  class AppModule {}
  const app = await NestFactory.createApplicationContext(AppModule, { logger: ['error', 'warn'] });
  return { service: app.get(library.LockService), decorated: app.get(Decorated) };
}

export const open: Open = async (target, { decorator, prefix }) => {
  const { service, decorated } = await boot(target, prefix);
  let submits = 0;
  return {
    isBusy: (error) => error instanceof library.LockBusyError,
    locks: {
      exclusive: decorator
        ? (key, section) => decorated.run(key, section)
        : (key, section) => service.withLock(key, section),
      read: (key, section) => service.withLock(key, { mode: 'read' }, section),
      semaphore: (key, section) => service.withLock(key, { limit: PERMITS }, section),
      weighted: (key, section) => service.withLock(key, { limit: PERMITS, permits: WEIGHT }, section),
      cooldown: (key, section) => service.withLock(`${key}${submits++}`, { cooldown: COOLDOWN }, section),
      async transfer(key, section) {
        const lock = await service.resume(await (await service.acquire(key)).handOver(LEASE));
        await section();
        await lock.release();
      },
      several: (key, section) => service.withLock(severalKeys(key), section),
      async once(key, section) {
        const lock = await service.tryAcquire(key);
        if (!lock) return;
        await section();
        await lock.release();
      },
    },
  };
};
