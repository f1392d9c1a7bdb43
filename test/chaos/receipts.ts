import { Redis } from 'ioredis';
import type { Random } from './random.js';

/** How many receipts of each job are kept to be tried again. That reaches back to before most losses of data. */
const KEPT = 200;

export interface Parcel {
  receipt: string;
  /** Those of the holder who handed the lock over. */
  tokens: Record<string, number>;
}

/** Carries receipts between workers, on a Redis that no fault touches. */
export class Receipts {
  private readonly redis: Redis;

  constructor(url: string) {
    this.redis = new Redis(url);
  }

  /** Each receipt is delivered twice, so that two callers race for it. */
  async post(job: string, parcel: Parcel): Promise<void> {
    const text = JSON.stringify(parcel);
    await this.redis.pipeline().lpush(`new ${job}`, text, text).lpush(`old ${job}`, text).ltrim(`old ${job}`, 0, KEPT).exec();
  }

  /** The newest receipt that is still to be delivered, and now and then an old one. */
  async collect(job: string, random: Random): Promise<Parcel | undefined> {
    const age = Math.floor(random.between(0, 1) ** 3 * KEPT);
    const text = await (random.between(0, 1) < 0.15 ? this.redis.lindex(`old ${job}`, age) : this.redis.lpop(`new ${job}`));
    return text ? (JSON.parse(text) as Parcel) : undefined;
  }
}
