import { randomUUID } from 'node:crypto';
import { HttpStatus, Injectable } from '@nestjs/common';
import { Locked, LockService } from 'nestjs-redis-lock';
import { Refusal } from '../http/refusal.js';
import { SalesRepository } from './sales.repository.js';
import type { Order, Sale } from './seckill.dto.js';

export const stockKey = (sku: string): string => `stock:${sku}`;

function noSuchSale(sku: string): Refusal {
  const message = `There is no sale of ${JSON.stringify(sku)}. Start it first, with PUT /seckill/{sku}.`;
  return new Refusal(HttpStatus.NOT_FOUND, 'NO_SUCH_SALE', message);
}

@Injectable()
export class SeckillService {
  constructor(
    private readonly sales: SalesRepository,
    private readonly locks: LockService,
  ) {}

  /** Takes the same lock as an order, so it falls between two orders and never inside one. */
  @Locked({ key: ([sku]) => stockKey(sku) })
  async start(sku: string, stock: number): Promise<Sale> {
    await this.sales.start(sku, stock, this.locks.current()!.token);
    return { stock, sold: 0 };
  }

  async find(sku: string): Promise<Sale> {
    const sale = await this.sales.find(sku);
    if (!sale) throw noSuchSale(sku);
    return sale;
  }

  /** Safe to call from anywhere. A caller that already holds the key re-enters it, with no trip to Redis. */
  @Locked({ key: ([sku]) => stockKey(sku) })
  async placeOrder(sku: string, userId: string): Promise<Order> {
    return this.sell(sku, userId, this.locks.current()!.token);
  }

  /** Read, check, write. Two of these at once both see the last item, so it needs the lock and its fencing token. */
  async sell(sku: string, userId: string, token?: number): Promise<Order> {
    const offer = await this.sales.readOffer(sku, userId, token);

    if (!offer) throw noSuchSale(sku);
    if (offer.alreadyBought) throw new Refusal(HttpStatus.CONFLICT, 'ALREADY_BOUGHT', 'Each buyer gets one item.');
    if (offer.stock < 1) throw new Refusal(HttpStatus.GONE, 'SOLD_OUT', 'The sale is sold out.');

    const order: Order = { orderId: randomUUID(), sku, userId };
    const saved = await this.sales.saveOrder(order, offer.round, offer.stock - 1, token);
    if (!saved) throw new Refusal(HttpStatus.CONFLICT, 'SALE_RESTARTED', 'The sale started afresh. Try again.');
    return order;
  }
}
