import { applyDecorators } from '@nestjs/common';
import { ApiBody } from '@nestjs/swagger';
import { ApiRoute } from '../http/api-route.decorator.js';
import { Order, PlaceOrderDto } from './seckill.dto.js';

export const START_FIRST = 'Start the sale first, with `PUT /seckill/{sku}`.';

/** Describes an order route. Each has a `userId` of its own as its example, because a buyer can order only once. */
export const ApiOrder = (summary: string, description: string, userId: string): MethodDecorator =>
  applyDecorators(
    ApiRoute({
      summary,
      description: `${description} ${START_FIRST} Each buyer gets one item, so change \`userId\` to order again.`,
      responses: {
        201: Order,
        404: 'NO_SUCH_SALE',
        409: 'ALREADY_BOUGHT; or try again: LOCK_BUSY, STALE_LOCK, SALE_RESTARTED',
        410: 'SOLD_OUT',
      },
    }),
    ApiBody({ type: PlaceOrderDto, examples: { [userId]: { value: { userId } } } }),
  );
