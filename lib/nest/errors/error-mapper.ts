import type { ServerResponse } from 'node:http';
import { type ArgumentsHost, Inject, Injectable, Logger } from '@nestjs/common';
import { LockBusyError, LockUsageError } from '../../core/api/errors.js';
import { CHECKED_OPTIONS } from '../redis-lock.module-definition.js';
import type { RedisLockOptions } from '../redis-lock.options.js';
import { isUnmasked, standIn } from './stand-in.js';
import { TRANSPORTS, type Transports } from './transports.js';

const RETRY_AFTER_SECONDS = '1';

/** Turns a lock error into the exception that a transport expects. Any other error passes as it is. */
@Injectable()
export class ErrorMapper {
  private readonly logger = new Logger('LockInterceptor');

  constructor(
    @Inject(TRANSPORTS) private readonly transports: Transports,
    @Inject(CHECKED_OPTIONS) private readonly options: RedisLockOptions,
  ) {}

  forRequest(error: unknown, host: ArgumentsHost): unknown {
    const type = host.getType();
    if (type === 'http' && error instanceof LockBusyError) suggestRetry(host.switchToHttp().getResponse());
    return this.forTransport(error, type);
  }

  forTransport(error: unknown, type: string): unknown {
    const transport = this.transports.get(type);
    if (!transport || !isUnmasked(error)) return error;
    // Nest logs none of its own exceptions, and the client is not told what to fix. An event has no client at all.
    if (error instanceof LockUsageError) this.logger.error(error.message, error.stack);
    else if (type === 'rpc') this.logger.warn(error.message);
    return (type === 'http' ? this.options.mapError?.(error) : undefined) ?? standIn(error, transport.toException);
  }
}

/** Fastify gives a route its own reply object, and a middleware the response of Node. */
function suggestRetry(reply: ServerResponse | { raw: ServerResponse }): void {
  const response = 'raw' in reply ? reply.raw : reply;
  if (!response.headersSent) response.setHeader('Retry-After', RETRY_AFTER_SECONDS);
}
