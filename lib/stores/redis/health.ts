import { setTimeout as sleep } from 'node:timers/promises';
import { LockUsageError } from '../../core/api/errors.js';
import { now } from '../../core/runtime/clock.js';
import type { AcquireAnswer, LeaseAnswer, LockLogger } from '../../core/store/lock-store.js';
import { BOOT_POLL, BOOT_STRAGGLER_TIME, BOOT_TIMEOUT, REQUEST_TTL } from '../../core/store/timing.js';
import { TransientError } from './connection/redis-error.js';
import type { Primary } from './primary.js';
import { Verb } from './protocol/codes.js';
import { NO_CLAIM, Operation } from './protocol/operation.js';
import { homeKey } from './recovery/roster-client.js';
import type { Topology } from './topology/topology.js';

/** The tags {1} to {3} fall into the three quarters of the slots that the roster's {0} does not. */
const OTHER_SLOTS = [1, 2, 3];

/** Whether one Redis can grant locks, at boot and whenever the app asks. */
export class Health {
  private probes = 0;

  constructor(
    private readonly topology: Topology,
    private readonly prefix: string,
    private readonly closed: AbortSignal,
  ) {}

  /** Waits for what is only a matter of time, and rejects a server that is unfit. */
  async boot(logger: LockLogger, subscribing: () => boolean): Promise<void> {
    for (let deadline = now() + BOOT_TIMEOUT; !this.closed.aborted; await sleep(BOOT_POLL)) {
      let problems = this.problems();
      // One shard's trouble must not keep a new instance from the others.
      if (problems.length > 0 && this.topology.primaries.some((primary) => !primary.problem())) {
        deadline = Math.min(deadline, now() + BOOT_STRAGGLER_TIME);
      }
      if (problems.length === 0 && subscribing() && now() < deadline) continue;
      if (problems.length === 0) problems = await this.probeAll();
      if (problems.length === 0) problems = await this.probeOtherSlots();
      const fault = problems.find((problem) => problem instanceof LockUsageError);
      if (fault) throw fault;
      if (problems.some((problem) => problem instanceof TransientError) && now() < deadline) continue;
      if (problems[0]) logger.warn(`Starting while Redis is unavailable: ${problems[0].message}`);
      return;
    }
  }

  async check(): Promise<void> {
    const problem = this.problems()[0] ?? (await this.probeAll())[0];
    if (problem) throw problem;
  }

  private problems(): Error[] {
    const route = this.topology.route(this.prefix);
    return route instanceof Error ? [route] : this.topology.primaries.flatMap((primary) => primary.problem() ?? []);
  }

  private async probeAll(): Promise<Error[]> {
    const errors = await Promise.all(this.topology.primaries.map((primary) => this.probe(primary)));
    return errors.filter((error) => error !== undefined);
  }

  /** An endpoint that is a Cluster in disguise may serve the roster's slot, and redirect the others. */
  private async probeOtherSlots(): Promise<Error[]> {
    const { redirect, primaries } = this.topology;
    const errors = await Promise.all(redirect ? [] : OTHER_SLOTS.map((index) => this.probe(primaries[0]!, homeKey(this.prefix, index))));
    return errors.filter((error) => error !== undefined);
  }

  /** Takes and releases a real lock, by default in the slot of the primary's roster. */
  private async probe(primary: Primary, home = primary.roster.home): Promise<Error | undefined> {
    const key = `${home}:probe:${primary.name}:${++this.probes}`;
    const run = <A>(verb: Verb, ms: number): Promise<A> =>
      new Promise((done) => primary.submit(new Operation(verb, key, { ...NO_CLAIM, kind: 'write' }, ms, done)));
    const grant = await run<AcquireAnswer>(Verb.acquire, REQUEST_TTL);
    const release = await run<LeaseAnswer>(Verb.release, 0);
    return [grant, release].find((answer) => answer.status === 'failed')?.error;
  }
}
