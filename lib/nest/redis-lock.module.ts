import { Global, Inject, Module, type NestModule } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { LockStore } from '../core/store/lock-store.js';
import { createStore } from '../stores/create-store.js';
import { AppShutdown } from './app-shutdown.js';
import { enhanceClasses } from './class-enhancers.js';
import { ErrorMapper } from './errors/error-mapper.js';
import { GraphqlMask } from './errors/graphql-mask.js';
import { LockErrorFilter } from './errors/lock-error.filter.js';
import { loadTransports, TRANSPORTS } from './errors/transports.js';
import { EventIsolation } from './event-isolation.js';
import { LockHealthIndicator } from './lock.health.js';
import { LockInterceptor } from './lock.interceptor.js';
import { LockService } from './lock.service.js';
import { CHECKED_OPTIONS, ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } from './redis-lock.module-definition.js';
import { checkModuleOptions, checkSameOptions, type RedisLockOptions } from './redis-lock.options.js';
import { registerApp } from './service-lookup.js';
import { Transactions } from './transactions/transactions.js';

/** Import once, with `forRoot` or `forRootAsync`: `LockService` and `@Locked` then work in every module. */
@Global()
@Module({
  providers: [
    {
      provide: CHECKED_OPTIONS,
      useFactory: (options: RedisLockOptions, app: object) => checkSameOptions(checkModuleOptions(options), app),
      // Optional, so that a bare `imports: [RedisLockModule]` gets our message and not the injector's.
      inject: [{ token: MODULE_OPTIONS_TOKEN, optional: true }, ModulesContainer],
    },
    { provide: LockStore, useFactory: createStore, inject: [CHECKED_OPTIONS] },
    { provide: TRANSPORTS, useFactory: loadTransports, inject: [ModulesContainer, HttpAdapterHost] },
    AppShutdown,
    Transactions,
    EventIsolation,
    ErrorMapper,
    GraphqlMask,
    LockErrorFilter,
    LockService,
    LockHealthIndicator,
    LockInterceptor,
  ],
  // The last two are for `@UseInterceptors(LockInterceptor)`, which builds it in the user's module.
  exports: [LockService, LockHealthIndicator, LockInterceptor, CHECKED_OPTIONS, ErrorMapper, AppShutdown],
})
export class RedisLockModule extends ConfigurableModuleClass implements NestModule {
  constructor(
    @Inject(LockService) locks: LockService,
    @Inject(LockInterceptor) interceptor: LockInterceptor,
    @Inject(LockErrorFilter) private readonly filter: LockErrorFilter,
    @Inject(AppShutdown) shutdown: AppShutdown,
    @Inject(ApplicationConfig) private readonly config: ApplicationConfig,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    super();
    // APP_INTERCEPTOR would put it inside the app's own interceptors, and a lock that one of those takes would be
    // outside the request's scope: not re-entered by the handler, and its errors not mapped.
    config.addGlobalInterceptor(interceptor);
    config.addGlobalFilter(filter);
    shutdown.afterHooks(enhanceClasses(modules, { interceptor, filter }));
    shutdown.afterHooks(registerApp(locks, modules));
  }

  /** An HTTP app calls this after `useGlobalFilters` and before it builds routes. The filter added last goes first. */
  configure(): void {
    this.config.addGlobalFilter(this.filter);
  }
}
