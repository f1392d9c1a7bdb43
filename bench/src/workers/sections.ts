import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../contenders/clients.js';
import { PERMITS, WEIGHT } from '../contenders/contender.js';

/** The work done under a lock, written so that a second holder leaves evidence. */
export class Sections {
  /** The counter must end at the sum of this over all processes. */
  increments = 0;
  /** Times that a section saw for itself that it should not have been let in. */
  intrusions = 0;

  constructor(
    private readonly data: Client,
    private readonly counter: string,
    private readonly hold: number,
  ) {}

  readonly idle = (): Promise<void> | undefined => (this.hold > 0 ? sleep(this.hold) : undefined);

  readonly increment = async (): Promise<void> => {
    const value = Number(await this.data.get(this.counter));
    if (this.hold > 0) await sleep(this.hold);
    await this.data.set(this.counter, value + 1);
    this.increments++;
  };

  readonly readTwice = async (): Promise<void> => {
    if ((await this.data.get(this.counter)) !== (await this.data.get(this.counter))) this.intrusions++;
  };

  readonly occupy = async (): Promise<void> => {
    if ((await this.data.incr(this.counter)) > PERMITS) this.intrusions++;
    await this.data.decr(this.counter);
  };

  readonly occupyMany = async (): Promise<void> => {
    if ((await this.data.incrby(this.counter, WEIGHT)) > PERMITS) this.intrusions++;
    await this.data.decrby(this.counter, WEIGHT);
  };

  readonly intrude = (): void => void this.intrusions++;
}
