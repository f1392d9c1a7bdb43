import { HttpException, type HttpStatus } from '@nestjs/common';

/** An HTTP error with a `code` that a client can branch on, like those that the lock library sends. */
export class Refusal extends HttpException {
  constructor(statusCode: HttpStatus, code: string, message: string) {
    super({ statusCode, code, message }, statusCode);
  }
}
