import { LockBusyError, LockUnavailableError } from '../api/errors.js';
import type { ResolvedOptions } from '../api/lock-options.js';
import type { Hold } from '../queue/hold.js';
import type { LockRequest } from '../queue/waiter.js';
import type { Clock } from '../runtime/clock.js';

/** The call that wants the keys. */
export interface SeveralKeysCall extends Omit<Required<LockRequest<Hold>>, 'grant'> {
  take(key: string, request: LockRequest<Hold>, time: number): void;
  succeed(holds: readonly Hold[]): void;
}

/** The request for one of the keys, and its outcome. */
class KeyRequest implements LockRequest<Hold> {
  hold: Hold | undefined;
  error: unknown;

  constructor(
    private readonly several: SeveralKeys,
    readonly options: ResolvedOptions,
    readonly since: number,
  ) {}

  grant(hold: Hold): void {
    this.hold = hold;
    this.several.answered();
  }

  reject(error: unknown): void {
    this.error = error;
    this.several.answered();
  }

  busyError(key: string): LockBusyError | undefined {
    const { call } = this.several;
    return this.options.wait === call.options.wait ? call.busyError(key) : undefined;
  }

  heldKeys(): readonly string[] {
    return this.several.call.heldKeys();
  }
}

/**
 * Takes all the keys of one call, or none. Free keys are tried side by side, but the call only ever waits for a key
 * while it holds none that sorts later, so two calls cannot deadlock.
 */
export class SeveralKeys {
  private readonly keys: readonly string[];
  private readonly sorted: readonly string[];
  /** For the first keys of `sorted`. */
  private readonly held: Hold[] = [];
  private unanswered = 0;
  private onAnswers: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    keys: readonly string[],
    readonly call: SeveralKeysCall,
  ) {
    const inOrder = keys.every((key, index) => index === 0 || keys[index - 1]! < key);
    this.keys = inOrder ? [...keys] : [...new Set(keys)];
    this.sorted = inOrder ? this.keys : this.keys.toSorted();
  }

  async take(): Promise<void> {
    const { call, held, sorted } = this;
    const { options } = call;
    // Even a fixed lease is renewed while the call waits for other keys, and starts afresh when it has them all.
    const once: ResolvedOptions = { ...options, renew: true, wait: 0 };
    try {
      // Two calls that do not wait could each win a part and both fail, so the first key decides between them.
      if (options.wait === 0) await this.waitForNext();
      let waited = false;
      for (; ; waited = true) {
        const tries = this.request(sorted.slice(held.length), once);
        if (this.unanswered > 0) await this.answers();
        const { surplus, errors } = this.keepUpToGap(tries);
        if (held.length === sorted.length) break;
        await rollBack(surplus, this.clock.now());
        for (const error of errors) if (options.wait === 0 || !worthWaiting(error)) throw error;
        await this.waitForNext();
      }
      if (!options.renew) await this.fixLeases(waited);
    } catch (error) {
      await rollBack(held, this.clock.now());
      return call.reject(error);
    }
    call.succeed(this.keys === sorted ? held : inOrderOf(this.keys, held));
  }

  answered(): void {
    if (--this.unanswered === 0) this.onAnswers?.();
  }

  /** Each first try gets its own time for an answer, while every wait ends at the call's one deadline. */
  private request(keys: readonly string[], options: ResolvedOptions): KeyRequest[] {
    const { call } = this;
    const time = this.clock.now();
    this.unanswered = keys.length;
    this.onAnswers = undefined;
    return keys.map((key) => {
      const request = new KeyRequest(this, options, options.wait === call.options.wait ? call.since : time);
      call.take(key, request, time);
      return request;
    });
  }

  private answers(): Promise<void> {
    return new Promise((resolve) => (this.onAnswers = resolve));
  }

  private async waitForNext(): Promise<void> {
    const [request] = this.request([this.sorted[this.held.length]!], { ...this.call.options, renew: true });
    if (this.unanswered > 0) await this.answers();
    if (!request!.hold) throw request!.error;
    this.held.push(request!.hold);
  }

  /** A key that was refused is a gap, and so is one that was lost on the way. What comes after it cannot be kept. */
  private keepUpToGap(tries: readonly KeyRequest[]): { surplus: Hold[]; errors: unknown[] } {
    const { held } = this;
    const surplus: Hold[] = [];
    const errors: unknown[] = [];
    for (const { hold, error } of tries) {
      if (!hold) errors.push(error);
      else (errors.length > 0 ? surplus : held).push(hold);
    }
    const time = this.clock.now();
    const lostAt = held.findIndex((hold) => !hold.parent && hold.lease.loss(time));
    if (lostAt >= 0) surplus.push(...held.splice(lostAt));
    return { surplus, errors };
  }

  private async fixLeases(waited: boolean): Promise<void> {
    const leases = this.held.flatMap((hold) => (hold.parent ? [] : hold.lease));
    for (const lease of leases) lease.stopRenewing();
    if (waited) await Promise.all(leases.map((lease) => lease.extend(this.call.options.ttl)));
  }
}

function worthWaiting(error: unknown): boolean {
  return error instanceof LockBusyError || error instanceof LockUnavailableError;
}

export function inOrderOf(keys: readonly string[], holds: readonly Hold[]): Hold[] {
  const byKey = new Map(holds.map((hold) => [hold.key, hold]));
  return keys.map((key) => byKey.get(key)!);
}

export function rollBack(holds: readonly Hold[], time: number): Promise<unknown> {
  return Promise.all(holds.map((hold) => new Promise((resolve) => hold.close(time, resolve))));
}
