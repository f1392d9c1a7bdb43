import { type ModuleOptions, startApp } from '../support/app.js';
import { serve } from '../support/child.js';
import { APP_USER } from './app-user.js';
import { Caller, type Status } from './caller.js';
import { Journal } from './journal.js';
import { type LockerName, LOCKERS } from './locker.js';
import { Random } from './random.js';
import { Receipts } from './receipts.js';
import { Register } from './register.js';
import type { Job } from './workload.js';

export interface WorkerPlan {
  worker: number;
  seed: string;
  options: ModuleOptions;
  heartbeatTimeout: number | undefined;
  locker: LockerName;
  jobs: Job[];
  /** The longest rest of a caller between two locks, in milliseconds. */
  rest: number;
  registerUrl: string;
  journalPath: string;
}

const status: Status = { acquisitions: 0, enteredAt: {}, lingering: 0, shouldLinger: false };

const commands = {
  async start({ worker, seed, options, heartbeatTimeout, locker, jobs, rest, registerUrl, journalPath }: WorkerPlan): Promise<void> {
    const journal = new Journal(journalPath);
    const { locks } = await startApp({ ...options, heartbeatTimeout, credentials: () => APP_USER });
    const [register, receipts] = [new Register(registerUrl), new Receipts(registerUrl)];
    const place = { worker, rest, status, locker: LOCKERS[locker](locks), journal, register, receipts };
    for (const job of jobs) {
      for (let n = 0; n < job.callers; n++) void new Caller(place, job, new Random(`${seed} ${job.name} ${n}`)).run();
    }
  },
  linger: (shouldLinger: boolean): void => void (status.shouldLinger = shouldLinger),
  status: (): Status => status,
};

export type ChaosCommands = typeof commands;

serve(commands);
