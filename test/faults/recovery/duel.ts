import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { LockError, type LockService } from 'nestjs-redis-lock';
import type { ModuleOptions } from '../../support/app.js';
import { Child } from '../../support/child.js';
import { machineTime } from '../../support/clock.js';
import type { Rig } from '../rig.js';
import type { HolderCommands } from './holder-main.js';
import { TAG } from './site.js';

export type Holder = Child<HolderCommands>;
export type Holds = Record<string, Parameters<HolderCommands['hold']>[2]>;

const ATTEMPT_GAP = 50;

/** Each outlasts the rival's own `ttl` many times, and none is due for a renewal that would put it back by chance. */
export const LONG_HOLDS: Holds = {
  [`${TAG}long`]: { ttl: '5m' },
  [`${TAG}fixed`]: { ttl: '5m', renew: false, mode: 'read' },
  [`${TAG}extended`]: { ttl: 3000, renew: false, extendTo: '5m' },
};

export function startHolder(rig: Rig): Holder {
  const holder: Holder = new Child('faults/recovery/holder-main.js');
  rig.defer(() => holder.kill());
  return holder;
}

/** An app that keeps asking for a free key, which shows any outage, and for the keys that another process holds. */
export class Rival {
  /** When each held key was first entered, and with which token. */
  readonly entries: Record<string, { at: number; token: number }> = {};
  private readonly grants: number[] = [];
  private readonly strangeErrors: unknown[] = [];
  private readonly loops: Promise<void>[];
  private stoppedAt = Infinity;

  constructor(
    rig: Rig,
    readonly locks: LockService,
    keys: string[] = [],
    free: string = `${TAG}free`,
  ) {
    let round = 0;
    this.loops = [
      this.repeat(() => locks.withLock(`${free}:${machineTime()}`, { wait: 2000 }, () => this.grants.push(machineTime()))),
      this.repeat(async () => {
        const key = keys[round++ % keys.length];
        if (key) await locks.withLock(key, { wait: 0 }, ({ token }) => (this.entries[key] ??= { at: machineTime(), token }));
      }),
    ];
    rig.defer(() => (this.stoppedAt = 0));
  }

  async stop(): Promise<void> {
    this.stoppedAt = machineTime();
    await Promise.all(this.loops);
    expect(this.strangeErrors).toEqual([]);
  }

  /** The longest time with no grant, from `since` until it was stopped. */
  outage(since: number): number {
    const times = [since, ...this.grants.filter((time) => time > since), this.stoppedAt].sort((a, b) => a - b);
    return Math.round(Math.max(...times.slice(1).map((time, index) => time - times[index]!)));
  }

  private async repeat(attempt: () => Promise<unknown>): Promise<void> {
    while (machineTime() < this.stoppedAt) {
      await attempt().catch((error: unknown) => error instanceof LockError || this.strangeErrors.push(error));
      await sleep(ATTEMPT_GAP);
    }
  }
}

/** A holder in another process and a rival in this one, under a prefix of their own. */
export class Duel {
  rival!: Rival;
  private locks!: LockService;
  private readonly tokens: Record<string, number> = {};

  constructor(
    private readonly rig: Rig,
    readonly name: string,
    private readonly holder: Holder,
    readonly prefix: string = `lock:${name}:`,
  ) {}

  async boot(options: ModuleOptions, holderOptions: ModuleOptions = options): Promise<this> {
    const { rig, holder, prefix } = this;
    [{ locks: this.locks }] = await Promise.all([
      rig.app({ ttl: 3000, ...options, prefix }),
      holder.call('boot', { ...holderOptions, prefix }),
    ]);
    return this;
  }

  async begin(holds: Holds = LONG_HOLDS): Promise<this> {
    for (const [key, options] of Object.entries(holds)) this.tokens[key] = await this.holder.call('hold', this.prefix, key, options);
    this.rival = new Rival(this.rig, this.locks, Object.keys(holds));
    return this;
  }

  /** The holder has kept every lock, and nobody has entered. Once it lets go the keys are free, with larger tokens. */
  async expectKept(): Promise<void> {
    const { name, holder, prefix, rival, tokens } = this;
    await rival.stop();
    const found = { name, entries: rival.entries, losses: await holder.call('losses', prefix), held: await holder.call('held', prefix) };
    expect(found).toEqual({ name, entries: {}, losses: {}, held: Object.keys(tokens) });
    await holder.call('release', prefix);
    for (const [key, before] of Object.entries(tokens)) {
      expect(await this.locks.withLock(key, { wait: 5000 }, ({ token }) => token)).toBeGreaterThan(before);
    }
  }

  /** The rival has entered no key before its holder was told. */
  async expectToldFirst(): Promise<void> {
    const losses = await this.holder.call('losses', this.prefix);
    const untold = Object.entries(this.rival.entries).filter(([key, { at }]) => (losses[key]?.at ?? Infinity) >= at);
    expect(untold).toEqual([]);
  }

  /** The rival has entered every key, with a larger token. */
  expectTakenOver(): void {
    const { name, rival, tokens } = this;
    const taken = Object.keys(tokens).filter((key) => (rival.entries[key]?.token ?? 0) > tokens[key]!);
    expect({ name, taken }).toEqual({ name, taken: Object.keys(tokens) });
  }
}
