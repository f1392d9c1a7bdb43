import type { ExecutionContext } from '@nestjs/common';
import { currentRequest } from '../core/reentrancy/scope.js';
import type { LockService } from './lock.service.js';

/** What the interceptor knows of a request and `@Locked` needs. */
export interface LockRequest {
  readonly context: ExecutionContext;
  /** Missing if the app cannot be told. */
  readonly locks?: LockService;
}

/** The core carries the request without knowing its type; only the interceptor supplies one. */
export const currentLockRequest = currentRequest as () => LockRequest | undefined;
