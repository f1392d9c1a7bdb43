import { Body, Controller, Get, Param, Post, Put } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { Locked, LockService } from 'nestjs-redis-lock';
import { ApiOrder } from './api-order.decorator.js';
import { Order, PlaceOrderDto, Sale, SaleParams, StartSaleDto } from './seckill.dto.js';
import { SeckillService, stockKey } from './seckill.service.js';

@Controller('seckill/:sku')
export class SeckillController {
  constructor(
    private readonly seckill: SeckillService,
    private readonly locks: LockService,
  ) {}

  @Put()
  @ApiOperation({ summary: 'Start a sale afresh' })
  @ApiOkResponse({ type: Sale })
  start(@Param() { sku }: SaleParams, @Body() { stock }: StartSaleDto): Promise<Sale> {
    return this.seckill.start(sku, stock);
  }

  @Get()
  @ApiOperation({ summary: 'See what is left and what is sold' })
  @ApiOkResponse({ type: Sale })
  find(@Param() { sku }: SaleParams): Promise<Sale> {
    return this.seckill.find(sku);
  }

  @Post('orders')
  @ApiOrder('Order under @Locked')
  @Locked({ key: ([{ sku }]) => stockKey(sku) })
  async order(@Param() { sku }: SaleParams, @Body() { userId }: PlaceOrderDto): Promise<Order> {
    return this.seckill.placeOrder(sku, userId);
  }

  @Post('orders/manual')
  @ApiOrder('Order under LockService')
  orderManually(@Param() { sku }: SaleParams, @Body() { userId }: PlaceOrderDto): Promise<Order> {
    return this.locks.withLock(stockKey(sku), (lock) => this.seckill.sell(sku, userId, lock.token));
  }

  @Post('orders/unlocked')
  @ApiOrder('Order with no lock, which oversells')
  orderUnlocked(@Param() { sku }: SaleParams, @Body() { userId }: PlaceOrderDto): Promise<Order> {
    return this.seckill.sell(sku, userId);
  }
}
