import { type ArgumentsHost, Catch, HttpException, HttpStatus, Logger } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { Refusal } from './refusal.js';

/** Gives every error a `code`. One that has none of its own gets the name of its status, such as BAD_REQUEST. */
@Catch()
export class ErrorCodeFilter extends BaseExceptionFilter {
  private readonly logger: Logger = new Logger(ErrorCodeFilter.name);

  override catch(error: unknown, host: ArgumentsHost): void {
    super.catch(this.withCode(error), host);
  }

  private withCode(error: unknown): HttpException {
    if (error instanceof HttpException) {
      const [statusCode, response] = [error.getStatus(), error.getResponse()];
      const body = typeof response === 'string' ? { message: response } : response;
      return new HttpException({ statusCode, code: HttpStatus[statusCode], ...body }, statusCode);
    }
    // Express's own errors, such as a body that is too large.
    if (this.isHttpError(error)) return new Refusal(error.statusCode, HttpStatus[error.statusCode]!, error.message);
    this.logger.error(error);
    return new Refusal(HttpStatus.INTERNAL_SERVER_ERROR, 'INTERNAL_SERVER_ERROR', 'Internal server error');
  }
}
