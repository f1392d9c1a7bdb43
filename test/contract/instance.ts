import { Test } from '@nestjs/testing';
import { LockService, RedisLockModule, type RedisLockOptions } from 'nestjs-redis-lock';
import { Decorated, type Instance } from './doors.js';

/** Boots an app that has both `LockService` and methods under `@Locked`. */
export async function startInstance(options: RedisLockOptions): Promise<Instance> {
  const app = await Test.createTestingModule({ imports: [RedisLockModule.forRoot(options)], providers: [Decorated] })
    .setLogger({ log() {}, warn() {}, error() {} })
    .compile();
  await app.init();
  let closed: Promise<void> | undefined;
  return { locks: app.get(LockService), decorated: app.get(Decorated), close: () => (closed ??= app.close()) };
}
