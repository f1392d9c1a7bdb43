import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../../core/runtime/clock.js';
import { LockUsageError } from '../../../core/api/errors.js';
import { TransientError, sanitized } from '../connection/redis-error.js';
import type { ServerReport } from '../server-report.js';
import type { LossMarker } from './loss-marker.js';

/** After a loss of data, holders have this long to assert their holds, and survivors to tell newcomers. */
const RECOVERY = 2000;

/** The same after the restart of a Cluster's node, which refuses every key for its first two seconds. */
const CLUSTER_RECOVERY = 3000;

/** A primary may promise leases for this long after it has been deposed: the age of the oldest vote that counts. */
export const VOTE_TTL = 500;

const NEWCOMER_WAIT = RECOVERY - 100;

/**
 * Keeps a server that may have forgotten some holders from granting until their leases are over. One mechanism
 * serves a restart, a failover, an eviction and a clock that jumps.
 */
export class Grace {
  /** The last moment at which a forgotten lease can have begun. */
  private lossAt = -Infinity;
  /** Until then holders may assert. A later one cannot know that nobody came and went, so it is told it lost. */
  private recoveredAt = -Infinity;
  /** No grant before then, however short its lease. */
  private opensAt = -Infinity;
  private moved = false;
  private unsettled: Error | undefined = new TransientError('Redis has only just started or been promoted');
  private last: { runId?: string; promotion?: string; at: number } | undefined;

  constructor(
    private readonly marker: LossMarker,
    private readonly closed: AbortSignal,
    private readonly onChange: (loss: boolean) => void,
  ) {}

  /** Why a claim on a key with leases of this length cannot be granted yet, if so. */
  pause(lease: number, time: number): Error | undefined {
    const left = Math.max(this.lossAt + lease, this.opensAt) - time;
    if (left <= 0) return this.unsettled;
    return new TransientError(`Redis restarted or failed over, so grants pause for another ${Math.ceil(left)} ms`);
  }

  recovering(time: number): boolean {
    return time < this.recoveredAt;
  }

  /** The next report comes from another server, even if that will not say who it is. */
  expectAnotherServer(): void {
    this.moved = true;
  }

  /** `afterOutage`: earlier attempts to reach the server failed. */
  observe({ info, clockOffset }: ServerReport, afterOutage: boolean): void {
    const time = now();
    const { last, moved } = this;
    const runId = info.get('run_id');
    const promotion = /[^0]/.test(info.get('master_replid2') ?? '') ? info.get('master_replid2') : undefined;
    // Uptime is a difference of whole seconds, so this is the latest that the server can have started.
    const second = Math.floor((time + clockOffset) / 1000) - Number(info.get('uptime_in_seconds') ?? Infinity) + 1;
    const startedAt = Math.min(second * 1000 - clockOffset, time);
    const recovery = info.get('cluster_enabled') === '1' ? CLUSTER_RECOVERY : RECOVERY;
    this.last = { runId, promotion, at: time };
    this.moved = false;

    if (!last) {
      // The time of a promotion is recorded nowhere, so it may have been just now.
      const wait = promotion || afterOutage ? Infinity : startedAt + recovery - time;
      void this.settle(Math.min(wait, NEWCOMER_WAIT));
    } else if (moved || runId !== last.runId || (promotion && promotion !== last.promotion)) {
      const restarted = !moved && !promotion && startedAt >= last.at;
      const lossAt = restarted ? startedAt : time + VOTE_TTL;
      this.lose(lossAt, Math.max(lossAt + RECOVERY, startedAt + recovery));
    }
  }

  lose(lossAt: number, recoveredAt = lossAt + RECOVERY): void {
    this.recoveredAt = Math.max(this.recoveredAt, recoveredAt);
    // Holders may not have been able to reach the server any sooner than this process.
    this.pauseFor(lossAt, Math.max(recoveredAt, now() + RECOVERY));
    void this.marker.write(this.lossAt);
    this.onChange(true);
  }

  inherit(from: Grace): void {
    this.pauseFor(from.lossAt, from.opensAt);
  }

  private pauseFor(lossAt: number, opensAt = lossAt + RECOVERY): void {
    this.lossAt = Math.max(this.lossAt, lossAt);
    this.opensAt = Math.max(this.opensAt, opensAt);
  }

  /**
   * A newcomer cannot tell a new server from one that lost its data, so it lets the survivors say. Their time
   * starts when the marker can be reached.
   */
  private async settle(wait: number): Promise<void> {
    try {
      await this.readMarker();
      if (wait > 0) await sleep(wait, undefined, { signal: this.closed }).then(() => this.readMarker());
    } catch {
      return; // closed
    }
    this.unsettled = undefined;
    this.onChange(false);
  }

  private async readMarker(): Promise<void> {
    const start = now();
    const waiting = this.unsettled;
    for (let delay = 0; ;) {
      await sleep(delay, undefined, { signal: this.closed });
      const marked = await this.marker.read().catch(sanitized);
      const denied = marked instanceof LockUsageError;
      this.unsettled = denied ? marked : waiting;
      if (typeof marked === 'number') return this.pauseFor(marked);
      // The marker lives on a shard that is down, so assume the worst.
      if (!denied && now() > start + CLUSTER_RECOVERY) return this.pauseFor(start);
      delay = denied ? 1000 : 20;
    }
  }
}
