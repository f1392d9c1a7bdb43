import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Database } from '../data/database.js';
import type { Order, Sale } from './seckill.dto.js';

/** What an order needs to know. `round` changes whenever the sale starts afresh. */
export interface Offer {
  readonly round: string;
  readonly stock: number;
  readonly alreadyBought: boolean;
}

// The SKU comes last in a key and a buyer is never part of one, so no two names can collide.
const keysOf = (sku: string): string[] => [`sale:${sku}`, `buyers:${sku}`, `orders:${sku}`];
const KEYS = 'local sale, buyers, orders = unpack(KEYS)';

// The page starts a new sale for every run, so a sale is forgotten a day after its last change.
const KEEP_FOR_A_DAY = `for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, 86400) end`;

const START = `${KEYS}
  local token, round, stock = unpack(ARGV)
  fence(sale, token)
  redis.call('UNLINK', buyers, orders)
  redis.call('HSET', sale, 'round', round, 'stock', stock)
  ${KEEP_FOR_A_DAY}
`;

const FIND = `${KEYS}
  local stock = redis.call('HGET', sale, 'stock')
  return stock and { tonumber(stock), redis.call('HLEN', orders) }
`;

const READ_OFFER = `${KEYS}
  local userId, token = unpack(ARGV)
  local round, stock = unpack(redis.call('HMGET', sale, 'round', 'stock'))
  if not round then return nil end
  if token ~= '' then fence(sale, token) end
  return { round, tonumber(stock), redis.call('SISMEMBER', buyers, userId) }
`;

const SAVE_ORDER = `${KEYS}
  local orderId, userId, round, stock, token = unpack(ARGV)
  if redis.call('HEXISTS', orders, orderId) == 1 then return 1 end
  if redis.call('HGET', sale, 'round') ~= round then return 0 end
  if token ~= '' then fence(sale, token) end
  redis.call('HSET', sale, 'stock', stock)
  redis.call('SADD', buyers, userId)
  redis.call('HSET', orders, orderId, userId)
  ${KEEP_FOR_A_DAY}
  return 1
`;

/**
 * Plain reads and writes, as any database offers. One script could place a whole order with no lock at all, but the
 * sample stands for the usual case, where the decision is made in the app, between a read and a write.
 */
@Injectable()
export class SalesRepository {
  constructor(private readonly database: Database) {}

  async start(sku: string, stock: number, token: number): Promise<void> {
    await this.database.run(START, keysOf(sku), [token, randomUUID(), stock]);
  }

  async find(sku: string): Promise<Sale | null> {
    const reply = await this.database.run<[number, number] | null>(FIND, keysOf(sku));
    return reply && { stock: reply[0], sold: reply[1] };
  }

  async readOffer(sku: string, userId: string, token?: number): Promise<Offer | null> {
    const args = [userId, token ?? ''];
    const reply = await this.database.run<[string, number, number] | null>(READ_OFFER, keysOf(sku), args);
    return reply && { round: reply[0], stock: reply[1], alreadyBought: reply[2] === 1 };
  }

  /** Resolves to false, and stores nothing, if the sale has started afresh since `round` was read. */
  async saveOrder({ orderId, sku, userId }: Order, round: string, stock: number, token?: number): Promise<boolean> {
    const args = [orderId, userId, round, stock, token ?? ''];
    return (await this.database.run<number>(SAVE_ORDER, keysOf(sku), args)) === 1;
  }
}
