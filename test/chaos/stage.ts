import { setTimeout as sleep } from 'node:timers/promises';
import { machineTime } from '../support/clock.js';
import { waitFor } from '../support/wait-for.js';
import type { Demand, FaultRecord } from './history.js';
import type { Participant } from './participant.js';
import type { Random } from './random.js';
import type { Job } from './workload.js';

/** Breaks something, and has mended it by the time that it resolves. */
export type Fault = (stage: Stage) => Promise<void>;
export type Faults = Record<string, Fault>;

/** Time for a caller to enter a lingering lock, rightly or wrongly, if it is going to. */
const ENTRY_TIME = 300;

/** Plays faults against running workers, and records when locking has to work. */
export class Stage {
  readonly demands: Demand[] = [];
  readonly faults: FaultRecord[] = [];
  hasStalled = false;
  private current = 'start';

  constructor(
    readonly participants: Participant[],
    readonly random: Random,
    private readonly jobs: Job[],
    private readonly stallLimit: number,
  ) {}

  async play(name: string, fault: Fault): Promise<void> {
    this.current = name;
    await this.setLingering(true);
    await waitFor(async () => (await this.holders()).length > 0, this.stallLimit);
    const record = { name, from: machineTime(), until: Infinity };
    this.faults.push(record);
    await fault(this);
    record.until = machineTime();
    await this.expectProgress();
    await sleep(ENTRY_TIME);
    await this.setLingering(false);
    await this.expectProgress(this.jobs);
  }

  /** Demands that every sound worker enters a lock of each job, and waits for that. The checker gives the verdict. */
  async expectProgress(jobs = this.jobs.filter((job) => !job.lingers)): Promise<void> {
    if (this.hasStalled) return;
    const { sound } = this;
    const since = machineTime();
    const names = jobs.map((job) => job.name);
    this.demands.push({ fault: this.current, since, workers: sound.map(({ id }) => id), jobs: names });
    while (machineTime() < since + this.stallLimit) {
      await sleep(50);
      const statuses = await Promise.all(sound.map((participant) => participant.status()));
      if (statuses.every(({ enteredAt }) => names.every((name) => (enteredAt[name] ?? 0) > since))) return;
    }
    this.hasStalled = true;
  }

  /** Lets the lingering locks change hands during `period`, so that their last holders came after it began. */
  async withTurnover(period: () => Promise<void>): Promise<void> {
    await this.setLingering(false);
    await period();
    await this.setLingering(true);
    await sleep(ENTRY_TIME);
  }

  /** A worker that is inside an exclusive lock, if there is one. */
  async pickHolder(): Promise<Participant> {
    const holders = await this.holders();
    return this.random.pick(holders.length > 0 ? holders : this.sound);
  }

  /** Lets a fault last for a seeded time in this range of milliseconds. */
  dwell(shortest: number, longest: number): Promise<void> {
    return sleep(this.random.between(shortest, longest));
  }

  private get sound(): Participant[] {
    return this.participants.filter((participant) => !participant.isImpaired);
  }

  private async holders(): Promise<Participant[]> {
    const { sound } = this;
    const statuses = await Promise.all(sound.map((participant) => participant.status()));
    return sound.filter((_, index) => statuses[index]!.lingering > 0);
  }

  private async setLingering(shouldLinger: boolean): Promise<void> {
    await Promise.all(this.sound.map(({ child }) => child.call('linger', shouldLinger)));
  }
}
