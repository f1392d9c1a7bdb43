import { HttpException, HttpStatus } from '@nestjs/common';
import type { LockError, LockErrorCode } from '../core/api/errors.js';

// Fixed texts, because an error's own message names the key and may name a server.
const RESPONSES: Record<LockErrorCode, { statusCode: number; message: string }> = {
  LOCK_BUSY: { statusCode: HttpStatus.CONFLICT, message: 'The resource is busy. Try again shortly.' },
  LOCK_UNAVAILABLE: { statusCode: HttpStatus.SERVICE_UNAVAILABLE, message: 'The resource cannot be locked just now.' },
  LOCK_LOST: { statusCode: HttpStatus.INTERNAL_SERVER_ERROR, message: 'The lock was lost before the work ended.' },
  LOCK_USAGE: { statusCode: HttpStatus.INTERNAL_SERVER_ERROR, message: 'Internal server error' },
};

/** The default response to a lock error. Exception filters find the error itself in `cause`. */
export function toHttpException(error: LockError): HttpException {
  const { statusCode, message } = RESPONSES[error.code];
  return new HttpException({ statusCode, code: error.code, message }, statusCode, { cause: error });
}
