import { Global, Inject, Module, type OnApplicationShutdown } from '@nestjs/common';
import { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import { LockStore } from '../core/store/lock-store.js';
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
  ],
  exports: [LockService, LockHealthIndicator, LockInterceptor, CHECKED_OPTIONS],
})
export class RedisLockModule extends ConfigurableModuleClass implements OnApplicationShutdown {
  private readonly unregister: () => void;

  constructor(
    @Inject(LockService) locks: LockService,
    @Inject(LockInterceptor) interceptor: LockInterceptor,
    @Inject(ApplicationConfig) config: ApplicationConfig,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    super();
    // APP_INTERCEPTOR would put it inside the app's own interceptors, and a lock that one of those takes would be
    // outside the request's scope: not re-entered by the handler, and its errors not mapped.
    config.addGlobalInterceptor(interceptor);
    this.unregister = registerApp(locks, modules);
  }

  onApplicationShutdown(): void {
    this.unregister();
  }
}
