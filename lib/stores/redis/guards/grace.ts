import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../../core/clock.js';
import { LockUsageError } from '../../../core/errors.js';
import { NotYet, sanitized } from '../redis-error.js';
import type { ServerReport } from '../server-report.js';
import type { LossMarker } from './loss-marker.js';

/** After a loss of data, holders have this long to assert their holds, and survivors to tell newcomers. */
export const RECOVERY = 2000;

/** A primary may promise leases for this long after it has been deposed: the age of the oldest vote that counts. */
export const VOTE_TTL = 500;

const NEWCOMER_WAIT = RECOVERY - 100;

/**
 * Keeps a server that may have forgotten some holders from granting until their leases are over. One mechanism
 * serves a restart, a failover and an eviction.
 */
export class Grace {
  /** The last moment at which a forgotten lease can have begun. */
  private lossAt = -Infinity;
  /** When this process learnt of it. Holders may not have been able to reach the server any sooner. */
  private noticedAt = -Infinity;
  private moved = false;
  private unsettled: Error | undefined = new NotYet('Redis has only just started or been promoted');
  private last: { runId?: string; promotion?: string; at: number } | undefined;

  constructor(
    private readonly marker: LossMarker,
    private readonly closed: AbortSignal,
    private readonly onChange: (loss: boolean) => void,
  ) {}

  /** Why a claim on a key with leases of this length cannot be granted yet, if so. */
  pause(lease: number, time: number): Error | undefined {
    const left = Math.max(this.lossAt + Math.max(lease, RECOVERY), this.noticedAt + RECOVERY) - time;
    if (left <= 0) return this.unsettled;
    return new NotYet(`Redis restarted or failed over, so grants pause for another ${Math.ceil(left)} ms`);
  }

  /** Whether holders may still assert. A later one cannot know that nobody came and went, so it is told it lost. */
  recovering(time: number): boolean {
    return time < this.lossAt + RECOVERY;
  }

  /** The next report comes from another server, even if that will not say who it is. */
  expectAnotherServer(): void {
    this.moved = true;
  }

  /** `afterOutage`: earlier attempts to reach the server failed. */
  observe({ info, clockOffset }: ServerReport, afterOutage: boolean): void {
    const time = now();
    const { last, moved } = this;
    this.moved = false;
    const runId = info.get('run_id');
    const promotion = /[^0]/.test(info.get('master_replid2') ?? '') ? info.get('master_replid2') : undefined;
    // Uptime is a difference of whole seconds, so this is the latest that the server can have started.
    const second = Math.floor((time + clockOffset) / 1000) - Number(info.get('uptime_in_seconds') ?? Infinity) + 1;
    const startedAt = Math.min(second * 1000 - clockOffset, time);
    this.last = { runId, promotion, at: time };

    if (!last) {
      // The time of a promotion is recorded nowhere, so it may have been just now.
      const wait = promotion || afterOutage ? Infinity : startedAt + RECOVERY - time;
      void this.settle(Math.min(Math.max(wait, 0), NEWCOMER_WAIT));
    } else if (moved || runId !== last.runId || (promotion && promotion !== last.promotion)) {
      this.lose(!moved && !promotion && startedAt >= last.at ? startedAt : time + VOTE_TTL);
    }
  }

  lose(lossAt: number): void {
    this.lossAt = Math.max(this.lossAt, lossAt);
    this.noticedAt = now();
    void this.marker.write(this.lossAt);
    this.onChange(true);
  }

  inherit(from: Grace): void {
    this.lossAt = Math.max(this.lossAt, from.lossAt);
    this.noticedAt = Math.max(this.noticedAt, from.noticedAt);
  }

  /** A newcomer cannot tell a new server from one that lost its data, so it lets the survivors say. */
  private async settle(wait: number): Promise<void> {
    const metAt = now();
    for (let delay = wait; this.unsettled; delay = this.unsettled instanceof LockUsageError ? 1000 : 20) {
      try {
        await sleep(delay, undefined, { signal: this.closed });
        const lossAt = await this.marker.read();
        this.lossAt = Math.max(this.lossAt, lossAt);
        this.unsettled = undefined;
      } catch (error) {
        if (this.closed.aborted) return;
        this.unsettled = sanitized(error as Error);
        if (this.unsettled instanceof LockUsageError || now() < metAt + wait + RECOVERY) continue;
        // The marker lives on a shard that is down, so assume the worst.
        this.lossAt = Math.max(this.lossAt, metAt);
        this.unsettled = undefined;
      }
    }
    this.onChange(false);
  }
}
