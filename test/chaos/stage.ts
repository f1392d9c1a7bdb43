import { setTimeout as sleep } from 'node:timers/promises';
import { machineTime } from '../support/clock.js';
import { waitFor } from '../support/wait-for.js';
import type { Demand, FaultRecord, Uptime } from './history.js';
import type { Participant } from './participant.js';
import type { Random } from './random.js';
import type { Job } from './workload.js';

/** Breaks something, and has mended it by the time that it resolves. */
export type Fault = (stage: Stage) => Promise<void>;
export type Faults = Record<string, Fault>;

/** Time for a caller to enter a lingering lock, rightly or wrongly, if it is going to. */
const ENTRY_TIME = 300;

/** How long after its timeout a dead process is struck off the roster, at the latest. */
const PRUNE_TIME = 3000;

export interface Limits {
  /** Milliseconds without progress that count as a stall. */
  stallLimit: number;
  /** The longest that grants may pause while Redis serves and every worker can answer a roll call. */
  outageLimit: number;
  /** The longest `heartbeatTimeout` of a worker, by which its absence may prolong a pause. */
  timeout: number;
}

/** Plays faults against running workers, and records when locking has to work. */
export class Stage {
  readonly demands: Demand[] = [];
  readonly faults: FaultRecord[] = [];
  readonly uptimes: Uptime[] = [];
  hasStalled = false;
  private current = 'start';
  private upSince = 0;
  private outageLimit = 0;
  /** Until then a killed process may still be on the roster. */
  private deadListedUntil = 0;

  constructor(
    readonly participants: Participant[],
    readonly random: Random,
    private readonly jobs: Job[],
    private readonly limits: Limits,
  ) {}

  async play(name: string, fault: Fault): Promise<void> {
    this.current = name;
    await this.setLingering(true);
    await waitFor(async () => (await this.holders()).length > 0, this.limits.stallLimit);
    const record = { name, details: [], from: machineTime(), until: Infinity };
    this.faults.push(record);
    this.upSince = record.from;
    this.outageLimit = this.limits.outageLimit;
    if (record.from < this.deadListedUntil) this.allowForAbsence();
    await fault(this);
    record.until = machineTime();
    await this.expectProgress();
    await sleep(ENTRY_TIME);
    await this.setLingering(false);
    await this.expectProgress(this.jobs.filter((job) => !job.isOptional));
    this.endUptime();
  }

  /** Runs steps during which Redis itself cannot serve. All other time counts towards an outage. */
  async whileDown(steps: () => Promise<unknown>): Promise<void> {
    this.endUptime();
    await steps();
    this.upSince = machineTime();
  }

  /** Makes every worker connect again. An outage is counted from the last cut. */
  cutLinks(): Promise<void> {
    return this.whileDown(async () => this.participants.forEach(({ links }) => links.forEach((link) => link.cut())));
  }

  /** In this fault, a roll call may have to wait out a worker that cannot answer. */
  allowForAbsence(): void {
    this.outageLimit = this.limits.outageLimit + this.limits.timeout;
  }

  noteDeath(): void {
    this.deadListedUntil = machineTime() + this.limits.timeout + PRUNE_TIME;
  }

  /** Picks one of these for a part of the current fault. */
  draw<T>(choices: Record<string, T>): T {
    const [name, choice] = this.random.pick(Object.entries(choices));
    this.faults.at(-1)!.details.push(name);
    return choice;
  }

  /** Demands that every sound worker enters a lock of each job, and waits for that. The checker gives the verdict. */
  async expectProgress(jobs = this.jobs.filter((job) => !job.lingers)): Promise<void> {
    if (this.hasStalled) return;
    const { sound } = this;
    const since = machineTime();
    const names = jobs.map((job) => job.name);
    this.demands.push({ fault: this.current, since, workers: sound.map(({ id }) => id), jobs: names });
    while (machineTime() < since + this.limits.stallLimit) {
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

  private endUptime(): void {
    const jobs = this.jobs.filter((job) => job.isProbe).map((job) => job.name);
    this.uptimes.push({ fault: this.current, from: this.upSince, until: machineTime(), limit: this.outageLimit, jobs });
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
