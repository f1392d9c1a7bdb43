import { expect, test } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { Cron, Interval, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { setTimeout as sleep } from 'node:timers/promises';
import { Locked, LockService } from 'nestjs-redis-lock';
import { Child } from '../support/child.js';
import { startProxy } from '../support/proxy.js';
import { waitFor } from '../support/wait-for.js';
import type { ReplicaCommands } from './cron-replica.js';
import { afterTest, boot, logs, server } from './fixtures/harness.js';

test('a 5 ms job on three replicas whose clocks are 300 ms apart runs once a tick, and the others skip quietly', async () => {
  const replicas = await Promise.all(
    [0, 300, 600].map(async (skew) => {
      const replica = new Child<ReplicaCommands>('nest/cron-replica.js');
      afterTest(() => replica.kill());
      await replica.call('boot', server.url, skew);
      return replica;
    }),
  );
  const report = () => Promise.all(replicas.map((replica) => replica.call('ticks')));

  const shared = await waitFor(async () => {
    const [first, ...others] = await report();
    const ticks = first.fired.filter((tick) => others.every(({ fired }) => fired.includes(tick)));
    return ticks.length >= 2 && ticks;
  });
  // The last replica has only just fired: give a wrong second run the time to show.
  await sleep(200);

  const reports = await report();
  const runsOf = (job) =>
    shared.map((tick) => reports.flatMap((ticks) => ticks[job]).filter((ran) => ran === tick).length);
  expect(runsOf('once')).toEqual(shared.map(() => 1));
  expect(Math.max(...runsOf('withoutMinHold'))).toBeGreaterThan(1);
  // The scheduler itself remarks on a tick that a busy machine delays.
  expect(replicas.map(({ output }) => output.replace(/^\[Cron\] .*\n/gm, ''))).toEqual(['', '', '']);
});

test('overlapping ticks of one timer never share a hold', async () => {
  const tokens: number[] = [];
  let [inside, most] = [0, 0];

  @Injectable()
  class Jobs {
    constructor(readonly locks: LockService) {}

    @Interval(5)
    @Locked({ key: 'sweep', onBusy: 'skip' })
    async sweep() {
      most = Math.max(most, ++inside);
      await sleep(20);
      inside--;
      tokens.push(this.locks.current()!.token);
    }
  }
  await boot({ imports: [ScheduleModule.forRoot()], providers: [Jobs] });

  await waitFor(() => tokens.length >= 4);

  expect([most, new Set(tokens).size]).toEqual([1, tokens.length]);
});

test('an outage is an error of the job, not a skip', async () => {
  let runs = 0;

  @Injectable()
  class Jobs {
    @Cron('0 0 1 1 *', { name: 'report' })
    @Locked({ key: 'report', onBusy: 'skip' })
    async report() {
      runs++;
    }
  }
  const proxy = await startProxy(server);
  afterTest(() => proxy.stop());
  const app = await boot({ imports: [ScheduleModule.forRoot()], providers: [Jobs] }, { redis: proxy.url });
  proxy.refuse();

  await app.get(SchedulerRegistry).getCronJob('report').fireOnTick();

  await waitFor(() => logs.some((line) => /LockUnavailableError.*Scheduler/s.test(line)));
  expect(runs).toBe(0);
});
