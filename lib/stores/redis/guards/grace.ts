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
  private unsettled: Error | undefined = new NotYet('Redis has only just started or been promoted');
  private last: { runId?: string; promotion?: string; at: number } | undefined;

  constructor(
    private readonly marker: LossMarker,
    private readonly closed: AbortSignal,
    private readonly onChange: (loss: boolean) => void,
  ) {}

  /** Why a claim on a key with leases of this length cannot be granted yet, if so. */
  pause(lease: number, time: number): Error | undefined {
    const left = this.lossAt + Math.max(lease, RECOVERY) - time;
    if (left <= 0) return this.unsettled;
    return new NotYet(`Redis restarted or failed over, so grants pause for another ${Math.ceil(left)} ms`);
  }

  recovering(time: number): boolean {
    return time < this.lossAt + RECOVERY;
  }

  /** `afterOutage`: earlier attempts to reach the server failed. */
  observe({ info, clockOffset }: ServerReport, afterOutage: boolean): void {
    const time = now();
    const { last } = this;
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
    } else if (runId !== last.runId || (promotion && promotion !== last.promotion)) {
      this.lose(!promotion && startedAt >= last.at ? startedAt : time + VOTE_TTL);
    }
  }

  lose(lossAt: number): void {
    this.lossAt = Math.max(this.lossAt, lossAt);
    void this.marker.write(this.lossAt);
    this.onChange(true);
  }

  /** For a Cluster slot that moves: what its old owner forgot, its new owner lacks too. */
  inherit(from: Grace): void {
    this.lossAt = Math.max(this.lossAt, from.lossAt);
  }

  /** A newcomer cannot tell a new server from one that lost its data, so it lets the survivors say. */
  private async settle(wait: number): Promise<void> {
    for (let delay = wait; this.unsettled; delay = this.unsettled instanceof LockUsageError ? 1000 : 20) {
      try {
        await sleep(delay, undefined, { signal: this.closed });
        const lossAt = await this.marker.read();
        this.lossAt = Math.max(this.lossAt, lossAt);
        this.unsettled = undefined;
      } catch (error) {
        if (this.closed.aborted) return;
        this.unsettled = sanitized(error as Error);
      }
    }
    this.onChange(false);
  }
}
