import { Controller, Get } from '@nestjs/common';
import { ApiRoute } from '../http/api-route.decorator.js';
import { type Tick, TicksJob } from './ticks.job.js';

@Controller('ticks')
export class TicksController {
  constructor(private readonly job: TicksJob) {}

  @Get()
  @ApiRoute({
    summary: 'See the last 20 runs of a scheduled job, newest first',
    description: 'Every instance fires the job every 5 seconds, and a lock lets only one of them run it.',
    responses: { 200: 'The time of each run, and the process id of its instance' },
  })
  latest(): Promise<Tick[]> {
    return this.job.latest();
  }
}
