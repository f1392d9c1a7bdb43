import {
  type CallHandler,
  type ExecutionContext,
  Inject,
  Injectable,
  Logger,
  type NestInterceptor,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { catchError, type Observable } from 'rxjs';
import { LockBusyError, LockError, LockUsageError } from '../core/api/errors.js';
import { runInRequest } from '../core/reentrancy/scope.js';
import { toHttpException } from './http-error.js';
import type { LockRequest } from './lock-request.js';
import { LockService } from './lock.service.js';
import { CHECKED_OPTIONS } from './redis-lock.module-definition.js';
import type { RedisLockOptions } from './redis-lock.options.js';

const RETRY_AFTER_SECONDS = '1';

/**
 * Gives each request its own scope for re-entry, and turns lock errors into HTTP responses. The module registers it.
 * It takes no lock itself: here the arguments have not been through the pipes, and a timeout would release the lock
 * under a running handler.
 */
@Injectable()
export class LockInterceptor implements NestInterceptor {
  private readonly logger = new Logger(LockInterceptor.name);

  constructor(
    @Inject(LockService) private readonly locks: LockService,
    @Inject(CHECKED_OPTIONS) private readonly options: RedisLockOptions,
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const request: LockRequest = { context, locks: this.locks };
    // Nest runs the handler in the async context of the handle() call, not in that of the subscription.
    const response = runInRequest(request, () => next.handle());
    if (context.getType() !== 'http') return response;
    return response.pipe(
      catchError((error: unknown) => {
        throw error instanceof LockError ? this.answer(error, context) : error;
      }),
    );
  }

  private answer(error: LockError, context: ExecutionContext): unknown {
    if (error instanceof LockBusyError) this.suggestRetry(context.switchToHttp().getResponse());
    // Nest logs no HttpException, and the response withholds the message that says what to fix.
    if (error instanceof LockUsageError) this.logger.error(error.message, error.stack);
    return this.options.mapError?.(error) ?? toHttpException(error);
  }

  private suggestRetry(response: unknown): void {
    const { httpAdapter } = this.adapterHost;
    if (!httpAdapter.isHeadersSent(response)) httpAdapter.setHeader(response, 'Retry-After', RETRY_AFTER_SECONDS);
  }
}
