import { Module, ValidationPipe } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { ScheduleModule } from '@nestjs/schedule';
import { RedisLockModule } from 'nestjs-redis-lock';
import { AccountsController } from './accounts/accounts.controller.js';
import { AccountsRepository } from './accounts/accounts.repository.js';
import { CrowdController } from './crowd/crowd.controller.js';
import { Database } from './data/database.js';
import { ErrorCodeFilter } from './http/error-code.filter.js';
import { SeatsController } from './seats/seats.controller.js';
import { SeatsRepository } from './seats/seats.repository.js';
import { SeatsService } from './seats/seats.service.js';
import { SalesRepository } from './seckill/sales.repository.js';
import { SeckillController } from './seckill/seckill.controller.js';
import { SeckillService } from './seckill/seckill.service.js';
import { Settings } from './settings.js';
import { SettingsModule } from './settings.module.js';
import { TicksController } from './ticks/ticks.controller.js';
import { TicksJob } from './ticks/ticks.job.js';

@Module({
  imports: [
    SettingsModule,
    ScheduleModule.forRoot(),
    RedisLockModule.forRootAsync({
      imports: [SettingsModule],
      inject: [Settings],
      useFactory: ({ redisUrl, lockTtl, lockWait }: Settings) => ({ redis: redisUrl, ttl: lockTtl, wait: lockWait }),
    }),
  ],
  controllers: [SeckillController, AccountsController, SeatsController, TicksController, CrowdController],
  providers: [
    Database,
    SeckillService,
    SalesRepository,
    AccountsRepository,
    SeatsService,
    SeatsRepository,
    TicksJob,
    { provide: APP_PIPE, useValue: new ValidationPipe({ transform: true, whitelist: true }) },
    { provide: APP_FILTER, useClass: ErrorCodeFilter },
  ],
})
export class AppModule {}
