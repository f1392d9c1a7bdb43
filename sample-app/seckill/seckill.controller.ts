import { Body, Controller, Get, Param, Post, Put } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { Locked, LockService } from 'nestjs-redis-lock';
import { ApiRoute } from '../http/api-route.decorator.js';
import { ApiOrder, START_FIRST } from './api-order.decorator.js';
import { Order, PlaceOrderDto, Sale, SaleParams, StartSaleDto } from './seckill.dto.js';
import { SeckillService, stockKey } from './seckill.service.js';

@ApiTags('Flash sale')
@Controller('seckill/:sku')
export class SeckillController {
  constructor(
    private readonly seckill: SeckillService,
    private readonly locks: LockService,
  ) {}

  @Put()
  @ApiRoute({
    summary: 'Start a sale afresh',
    description: 'Sets the stock of the product that `sku` names, and forgets its orders. Run this one first.',
    responses: { 200: Sale, 409: 'LOCK_BUSY, STALE_LOCK' },
  })
  start(@Param() { sku }: SaleParams, @Body() { stock }: StartSaleDto): Promise<Sale> {
    return this.seckill.start(sku, stock);
  }

  @Get()
  @ApiRoute({
    summary: 'See what is left and what is sold',
    description: `The two should add up to the stock that the sale began with. ${START_FIRST}`,
    responses: { 200: Sale, 404: 'NO_SUCH_SALE' },
  })
  find(@Param() { sku }: SaleParams): Promise<Sale> {
    return this.seckill.find(sku);
  }

  @Post('orders')
  @ApiOrder('Order under @Locked', 'The decorator lets in one order at a time for each product.', 'buyer-1')
  @Locked({ key: ([{ sku }]) => stockKey(sku) })
  async order(@Param() { sku }: SaleParams, @Body() { userId }: PlaceOrderDto): Promise<Order> {
    return this.seckill.placeOrder(sku, userId);
  }

  @Post('orders/manual')
  @ApiOrder('Order under LockService', 'Takes the same lock by calling `withLock`.', 'buyer-2')
  orderManually(@Param() { sku }: SaleParams, @Body() { userId }: PlaceOrderDto): Promise<Order> {
    return this.locks.withLock(stockKey(sku), (lock) => this.seckill.sell(sku, userId, lock.token));
  }

  @Post('orders/unlocked')
  @ApiOrder('Order with no lock, which oversells', 'Two orders at once can both take the same item.', 'buyer-3')
  orderUnlocked(@Param() { sku }: SaleParams, @Body() { userId }: PlaceOrderDto): Promise<Order> {
    return this.seckill.sell(sku, userId);
  }
}
