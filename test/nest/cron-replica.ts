import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { Locked, RedisLockModule } from 'nestjs-redis-lock';
import { serve } from '../support/child.js';

// Ticks are two seconds apart, so that a loaded machine cannot blur one into the next.
const EVERY_TICK = '*/2 * * * * *';
const currentTick = (): number => Math.floor(Date.now() / 2000);

const ticks = { fired: [] as number[], once: [] as number[], withoutMinHold: [] as number[] };

@Injectable()
class Jobs {
  @Cron(EVERY_TICK)
  fired(): void {
    ticks.fired.push(currentTick());
  }

  @Cron(EVERY_TICK)
  @Locked({ key: 'once', onBusy: 'skip', minHold: 1300 })
  async once(): Promise<void> {
    ticks.once.push(currentTick());
    await sleep(5);
  }

  @Cron(EVERY_TICK)
  @Locked({ key: 'without-min-hold', onBusy: 'skip' })
  async withoutMinHold(): Promise<void> {
    ticks.withoutMinHold.push(currentTick());
    await sleep(5);
  }
}

const commands = {
  /** Starts a replica whose wall clock is `skew` ms ahead. */
  async boot(redis: string, skew: number): Promise<void> {
    const { now } = Date;
    Date.now = () => now() + skew;

    @Module({ imports: [RedisLockModule.forRoot({ redis }), ScheduleModule.forRoot()], providers: [Jobs] })
    class Replica {}
    await NestFactory.createApplicationContext(Replica, { logger: ['warn', 'error'] });
  },
  ticks: (): typeof ticks => ticks,
};

export type ReplicaCommands = typeof commands;

serve(commands);
