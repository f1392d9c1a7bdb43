import { ModuleRef } from '@nestjs/core';
import { type ModuleOptions, startApp } from '../support/app.js';
import { Decorated, type Instance } from './doors.js';

/** Boots an app that has both `LockService` and methods under `@Locked`. */
export async function startInstance(options: ModuleOptions): Promise<Instance> {
  const { locks, context, close } = await startApp(options);
  return { locks, close, decorated: await context.get(ModuleRef).create(Decorated) };
}
