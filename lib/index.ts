export {
  LockBusyError,
  LockError,
  type LockErrorCode,
  type LockKey,
  LockLostError,
  LockUnavailableError,
  LockUsageError,
} from './core/api/errors.js';
export type { Leadership } from './core/api/leadership.js';
export type { LockEvent } from './core/api/lock-events.js';
export type { LockHandle } from './core/api/lock-handle.js';
export type { ListedLock, LockHolder, LockInfo, LockOwner } from './core/api/lock-info.js';
export type { Duration, LockOptions } from './core/api/lock-options.js';
export { LockStore } from './core/store/lock-store.js';
export { LockHealthIndicator } from './nest/lock.health.js';
export { LockInterceptor } from './nest/lock.interceptor.js';
export { LockService } from './nest/lock.service.js';
export { Locked } from './nest/locked.decorator.js';
export type { LockedOptions } from './nest/locked.options.js';
export { RedisLockModule } from './nest/redis-lock.module.js';
export type { RedisLockOptions, RedisLockOptionsFactory } from './nest/redis-lock.options.js';
