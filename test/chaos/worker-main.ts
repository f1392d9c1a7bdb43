import { setTimeout as sleep } from 'node:timers/promises';
import { LockBusyError, LockLostError, LockUnavailableError } from 'nestjs-redis-lock';
import { type ModuleOptions, startApp } from '../support/app.js';
import { serve } from '../support/child.js';
import { machineTime } from '../support/clock.js';
import { Journal } from './journal.js';
import { type Held, type Locker, type LockerName, LOCKERS } from './locker.js';
import { Random } from './random.js';
import { Register } from './register.js';
import type { Job } from './workload.js';

/** Mostly patient callers, and some that give up, at once or in the middle of a hand-over. */
const WAITS = [0, 5, 50, 2000, 2000, 10_000, 10_000, 10_000];

/** Callers wake together on this beat, in milliseconds, so that their requests travel in batches. */
const BEAT = 10;

export interface WorkerPlan {
  worker: number;
  seed: string;
  options: ModuleOptions;
  locker: LockerName;
  jobs: Job[];
  /** The longest rest of a caller between two locks, in milliseconds. */
  rest: number;
  registerUrl: string;
  journalPath: string;
}

const status = {
  acquisitions: 0,
  /** When each job last entered a lock. */
  enteredAt: {} as Record<string, number>,
  /** Exclusive locks that are being held through a fault. */
  lingering: 0,
};
let isLingering = false;

class Caller {
  constructor(
    private readonly plan: WorkerPlan,
    private readonly job: Job,
    private readonly random: Random,
    private readonly tools: { locker: Locker; journal: Journal; register: Register },
  ) {}

  /** Any error but the three that faults explain ends the process, and so fails the run. */
  async run(): Promise<never> {
    for (;;) {
      const rest = this.random.between(0, this.job.lingers ? 50 : this.plan.rest);
      await sleep(rest + BEAT - ((performance.now() + rest) % BEAT));
      await this.lockOnce().catch((error: unknown) => {
        if (![LockBusyError, LockUnavailableError, LockLostError].some((type) => error instanceof type)) throw error;
      });
    }
  }

  private async lockOnce(): Promise<void> {
    const { job, random } = this;
    const { limit, ttl } = job;
    const keys = job.keysPerLock ? random.shuffle(job.keys).slice(0, job.keysPerLock) : [random.pick(job.keys)];
    const mode = random.pick(job.modes ?? ['write' as const]);
    const lock = await this.tools.locker(keys, { ttl, wait: random.pick(WAITS), ...(limit ? { limit } : { mode }) });
    const tokens = Object.fromEntries(keys.map((key) => [key, lock.tokenOf(key)]));
    const leave = this.tools.journal.enter(lock, { worker: this.plan.worker, job: job.name, mode, limit, tokens });
    status.acquisitions++;
    status.enteredAt[job.name] = machineTime();

    const isExclusive = mode === 'write' && !limit;
    const pause = job.lingers ? () => linger(lock, isExclusive) : undefined;
    // A holder writes even after it was told of a loss, as a careless user would: the fence has to stop it.
    if (isExclusive) await Promise.all(keys.map((key) => this.tools.register.increment(key, tokens[key]!, pause)));
    else await (pause?.() ?? sleep(random.between(0, 3)));
    leave();
    await lock.release();
  }
}

async function linger({ signal }: Held, isExclusive: boolean): Promise<void> {
  await sleep(10);
  if (!isLingering) return;
  status.lingering += Number(isExclusive);
  while (isLingering && !signal.aborted) await sleep(10);
  status.lingering -= Number(isExclusive);
}

const commands = {
  async start(plan: WorkerPlan): Promise<void> {
    const journal = new Journal(plan.journalPath);
    const { locks } = await startApp(plan.options);
    const tools = { locker: LOCKERS[plan.locker](locks), journal, register: new Register(plan.registerUrl) };
    for (const job of plan.jobs) {
      for (let n = 0; n < job.callers; n++) {
        void new Caller(plan, job, new Random(`${plan.seed} ${job.name} ${n}`), tools).run();
      }
    }
  },
  linger: (shouldLinger: boolean): void => void (isLingering = shouldLinger),
  status: (): typeof status => status,
};

export type ChaosCommands = typeof commands;

serve(commands);
