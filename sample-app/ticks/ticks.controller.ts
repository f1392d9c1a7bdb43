import { Controller, Get } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import { type Tick, TicksJob } from './ticks.job.js';

@Controller('ticks')
export class TicksController {
  constructor(private readonly job: TicksJob) {}

  @Get()
  @ApiOperation({ summary: 'See the last 20 runs of the job that one instance runs every 5 seconds, newest first' })
  latest(): Promise<Tick[]> {
    return this.job.latest();
  }
}
