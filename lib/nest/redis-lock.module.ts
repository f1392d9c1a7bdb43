import { Global, Inject, Module, type OnApplicationShutdown } from '@nestjs/common';
import { APP_INTERCEPTOR, ModulesContainer } from '@nestjs/core';
import { LockStore } from '../core/lock-store.js';
import { createStore } from '../stores/create-store.js';
import { LockHealthIndicator } from './lock.health.js';
import { LockInterceptor } from './lock.interceptor.js';
import { LockService } from './lock.service.js';
import { CHECKED_OPTIONS, ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } from './redis-lock.module-definition.js';
import { checkModuleOptions } from './redis-lock.options.js';
import { registerApp } from './service-lookup.js';

/** Import once, with `forRoot` or `forRootAsync`: `LockService` and `@Locked` then work in every module. */
@Global()
@Module({
  providers: [
    {
      provide: CHECKED_OPTIONS,
      useFactory: checkModuleOptions,
      // Optional, so that a bare `imports: [RedisLockModule]` gets our message and not the injector's.
      inject: [{ token: MODULE_OPTIONS_TOKEN, optional: true }],
    },
    { provide: LockStore, useFactory: createStore, inject: [CHECKED_OPTIONS] },
    LockService,
    LockHealthIndicator,
    LockInterceptor,
    { provide: APP_INTERCEPTOR, useExisting: LockInterceptor },
  ],
  exports: [LockService, LockHealthIndicator, LockInterceptor, CHECKED_OPTIONS],
})
export class RedisLockModule extends ConfigurableModuleClass implements OnApplicationShutdown {
  private readonly unregister: () => void;

  constructor(@Inject(LockService) locks: LockService, @Inject(ModulesContainer) modules: ModulesContainer) {
    super();
    this.unregister = registerApp(locks, modules);
  }

  onApplicationShutdown(): void {
    this.unregister();
  }
}
