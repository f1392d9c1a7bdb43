import { type CallHandler, type ExecutionContext, Inject, Injectable, type NestInterceptor } from '@nestjs/common';
import { Observable } from 'rxjs';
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
    // Every route of the app pays for this, and one subscriber costs much less than an operator for each job.
    return new Observable((subscriber) => {
      const answered = this.shutdown.trackRequest();
      subscriber.add(answered);
      return response.subscribe({
        next: (value) => {
          // A stream may never end, so a request counts as running only until its first value.
          answered();
          subscriber.next(value);
        },
        error: (error: unknown) => subscriber.error(this.answerTo(error, request.context)),
        complete: () => subscriber.complete(),
      });
    });
  }

  /** The user's `mapError` may throw its exception instead of returning it. */
  private answerTo(error: unknown, context: ExecutionContext): unknown {
    try {
      return this.errors.forRequest(error, context);
    } catch (thrown) {
      return thrown;
    }
  }
}
