import { ConfigurableModuleBuilder } from '@nestjs/common';
import type { RedisLockOptions } from './redis-lock.options.js';

export const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<RedisLockOptions>({
  moduleName: 'RedisLock',
})
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createRedisLockOptions')
  .build();

/** The module's options once checked. Providers depend on this, so none of them sees a bad shape. */
export const CHECKED_OPTIONS = Symbol('RedisLockOptions');
