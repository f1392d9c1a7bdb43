import { type CallHandler, type ExecutionContext, Inject, Injectable, type NestInterceptor } from '@nestjs/common';
import { catchError, type Observable } from 'rxjs';
import { runInRequest } from '../core/reentrancy/scope.js';
import { AppShutdown } from './app-shutdown.js';
import { ErrorMapper } from './errors/error-mapper.js';
import type { LockRequest } from './lock-request.js';
import { LockService } from './lock.service.js';

/**
 * Gives each request its own scope for re-entry, and turns lock errors into what its transport expects. The module
 * registers it. It takes no lock itself: here the arguments have not been through the pipes, and a timeout would
 * release the lock under a running handler.
 */
@Injectable()
export class LockInterceptor implements NestInterceptor {
  constructor(
    @Inject(LockService) private readonly locks: LockService,
    @Inject(ErrorMapper) private readonly errors: ErrorMapper,
    @Inject(AppShutdown) private readonly shutdown: AppShutdown,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    return this.enter({ context, locks: this.locks }, next);
  }

  /** @internal */
  enter(request: LockRequest, next: CallHandler): Observable<unknown> {
    // Nest runs the handler in the async context of the handle() call, not in that of the subscription.
    const response = runInRequest(request, () => next.handle());
    return response.pipe(
      this.shutdown.trackRequest,
      catchError((error: unknown) => {
        throw this.errors.forRequest(error, request.context);
      }),
    );
  }
}
