import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { LockBusyError, LockLostError, LockUnavailableError } from 'nestjs-redis-lock';
import { machineTime } from '../support/clock.js';
import type { Journal } from './journal.js';
import type { Held, Locker } from './locker.js';
import type { Random } from './random.js';
import type { Receipts } from './receipts.js';
import type { Register } from './register.js';
import { type Job, TTL } from './workload.js';

/** Mostly patient callers, and some that give up, at once or just as the lock reaches them. */
const WAITS = [0, 5, 50, 2000, 2000, 10_000, 10_000, 10_000];
/** A caller who waited long for a lock in transit would not come back for its receipt. */
const SHORT_WAITS = [0, 50, 200];
const TRANSIT = TTL / 2;

/** Callers wake together on this beat, in milliseconds, so that their requests travel in batches. */
const BEAT = 10;

export interface Status {
  acquisitions: number;
  /** When each job last entered a lock. */
  enteredAt: Record<string, number>;
  /** Exclusive locks that are being held through a fault. */
  lingering: number;
  shouldLinger: boolean;
}

/** What the callers of one worker share. */
export interface Workplace {
  worker: number;
  /** The longest rest of a caller between two locks, in milliseconds. */
  rest: number;
  status: Status;
  locker: Locker;
  journal: Journal;
  register: Register;
  receipts: Receipts;
}

/** Any error but the three that faults explain ends the process, and so fails the run. */
function tolerate(error: unknown): void {
  if (![LockBusyError, LockUnavailableError, LockLostError].some((type) => error instanceof type)) throw error;
}

export class Caller {
  constructor(
    private readonly place: Workplace,
    private readonly job: Job,
    private readonly random: Random,
  ) {}

  async run(): Promise<never> {
    const { lingers, isProbe, handsOver, loops = 1 } = this.job;
    const longestRest = lingers || isProbe || handsOver ? 50 : this.place.rest * Math.sqrt(loops);
    for (;;) {
      const rest = this.random.between(0, longestRest);
      await sleep(rest + BEAT - ((performance.now() + rest) % BEAT));
      for (let round = 0; round < loops; round++) await this.lockOnce().catch(tolerate);
    }
  }

  private async lockOnce(): Promise<void> {
    const { job, random } = this;
    const { worker, status, locker, journal, receipts } = this.place;
    const parcel = job.handsOver ? await receipts.collect(job.name, random) : undefined;
    const keys = parcel ? Object.keys(parcel.tokens) : this.pickKeys();
    const share = random.pick(job.shares ?? [{}]);
    const ttl = random.pick(job.ttls ?? [TTL]);
    const wait = job.isProbe ? TTL : random.pick(job.handsOver ? SHORT_WAITS : WAITS);
    const options = { ...share, ttl, wait, cooldown: job.cooldown, label: random.pick([undefined, job.name]) };
    const askedAt = machineTime();
    const lock = await (parcel ? locker.resume(parcel.receipt, options) : locker.acquire(keys, options));
    const tokens = Object.fromEntries(keys.map((key) => [key, lock.tokenOf(key)]));
    const stay = journal.enter(lock, { worker, job: job.name, mode: 'write', ...share, tokens, resumes: parcel?.tokens });
    status.acquisitions++;
    status.enteredAt[job.name] = machineTime();

    await this.work(lock, tokens, !share.mode && !share.limit);
    stay.leave();
    if (job.handsOver && random.between(0, 1) < 0.6) {
      const receipt = await lock.handOver(TRANSIT).finally(() => lock.release());
      return receipts.post(job.name, { receipt, tokens });
    }
    await lock.release();
    // A release that never reaches Redis leaves the lease to stand in for the cooldown, which a late one cannot.
    if (job.cooldown && !lock.signal.aborted && machineTime() + job.cooldown < askedAt + ttl) stay.cools(job.cooldown);
  }

  private pickKeys(): string[] {
    const { keys, keysPerLock } = this.job;
    return keysPerLock ? this.random.shuffle(keys).slice(0, keysPerLock) : [this.random.pick(keys)];
  }

  private async work(lock: Held, tokens: Record<string, number>, isExclusive: boolean): Promise<unknown> {
    const { job, random } = this;
    // Work that is this short lets a lease pass from call to call.
    if (job.isProbe || (job.loops && random.between(0, 1) < 0.8)) return nextTurn();
    // The holder goes on without the answer, so that an extension can meet its release.
    if (job.extendTo) lock.extend(job.extendTo).catch(tolerate);
    const pause = job.lingers ? () => this.linger(lock, isExclusive) : undefined;
    if (!isExclusive) return pause?.() ?? sleep(random.between(0, 3));
    // A holder writes even after it was told of a loss, as a careless user would: the fence has to stop it.
    return Promise.all(Object.entries(tokens).map(([key, token]) => this.place.register.increment(key, token, pause)));
  }

  private async linger({ signal }: Held, isExclusive: boolean): Promise<void> {
    const { status } = this.place;
    await sleep(10);
    if (!status.shouldLinger) return;
    status.lingering += Number(isExclusive);
    while (status.shouldLinger && !signal.aborted) await sleep(10);
    status.lingering -= Number(isExclusive);
  }
}
