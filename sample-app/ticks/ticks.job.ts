import { Injectable } from '@nestjs/common';
import { Cron, CronExpression } from '@nestjs/schedule';
import { Locked } from 'nestjs-redis-lock';
import { Database } from '../data/database.js';

export interface Tick {
  readonly at: string;
  readonly instance: number;
}

const RECORD = `redis.call('LPUSH', KEYS[1], ARGV[1]) redis.call('LTRIM', KEYS[1], 0, 19)`;
const LIST = `return redis.call('LRANGE', KEYS[1], 0, -1)`;

@Injectable()
export class TicksJob {
  constructor(private readonly database: Database) {}

  /** Every instance fires, and one runs. `minHold` keeps out an instance that fires late, after the job is over. */
  @Cron(CronExpression.EVERY_5_SECONDS)
  @Locked({ key: 'job:tick', onBusy: 'skip', minHold: 2_500 })
  async tick(): Promise<void> {
    const tick: Tick = { at: new Date().toISOString(), instance: process.pid };
    await this.database.run(RECORD, ['ticks'], [JSON.stringify(tick)]);
  }

  async latest(): Promise<Tick[]> {
    const ticks = await this.database.run<string[]>(LIST, ['ticks']);
    return ticks.map((tick) => JSON.parse(tick) as Tick);
  }
}
