import { applyDecorators } from '@nestjs/common';
import { ApiOperation, ApiResponse } from '@nestjs/swagger';
import { Order } from './seckill.dto.js';

/** Describes an order route in the OpenAPI page. */
export const ApiOrder = (summary: string): MethodDecorator =>
  applyDecorators(
    ApiOperation({ summary }),
    ApiResponse({ status: 201, type: Order }),
    ApiResponse({ status: 400, description: 'BAD_REQUEST' }),
    ApiResponse({ status: 404, description: 'NO_SUCH_SALE' }),
    ApiResponse({ status: 409, description: 'ALREADY_BOUGHT; or try again: LOCK_BUSY, STALE_LOCK, SALE_RESTARTED' }),
    ApiResponse({ status: 410, description: 'SOLD_OUT' }),
    ApiResponse({ status: 503, description: 'LOCK_UNAVAILABLE, DATA_UNAVAILABLE' }),
  );
