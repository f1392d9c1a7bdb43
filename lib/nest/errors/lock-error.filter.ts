import { type ArgumentsHost, Catch, type ExceptionFilter, Inject, Injectable, type Type } from '@nestjs/common';
import { FILTER_CATCH_EXCEPTIONS } from '@nestjs/common/constants.js';
import { ApplicationConfig } from '@nestjs/core';
import { ErrorMapper } from './error-mapper.js';
import { isUnmasked } from './stand-in.js';
import { TRANSPORTS, type Transports } from './transports.js';

/** For `@Catch`: a lock error that has not been mapped. */
export class UnmaskedLockError extends Error {
  static override [Symbol.hasInstance] = isUnmasked;
}

/**
 * Maps the lock errors of guards and middleware, which run before any interceptor. Nest calls only one filter for an
 * exception, so this one passes the result to the global filter that Nest would have picked for it.
 */
@Catch(UnmaskedLockError)
@Injectable()
export class LockErrorFilter implements ExceptionFilter {
  constructor(
    @Inject(ErrorMapper) private readonly errors: ErrorMapper,
    @Inject(TRANSPORTS) private readonly transports: Transports,
    @Inject(ApplicationConfig) private readonly config: ApplicationConfig,
  ) {}

  catch(error: unknown, host: ArgumentsHost): unknown {
    const exception = this.errors.forRequest(error, host);
    // Global filters do not apply to gateways.
    const filters = host.getType() === 'ws' ? [] : this.config.getGlobalFilters();
    const filter = filters.findLast((one) => !(one instanceof LockErrorFilter) && catches(one, exception));
    if (filter) return filter.catch(exception, host);
    return this.transports.get(host.getType())?.answer(exception, host);
  }
}

function catches(filter: ExceptionFilter, exception: unknown): boolean {
  const types: Type[] = Reflect.getMetadata(FILTER_CATCH_EXCEPTIONS, filter.constructor) ?? [];
  return types.length === 0 || types.some((type) => exception instanceof type);
}
