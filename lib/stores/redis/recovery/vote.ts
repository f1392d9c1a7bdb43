import { now, systemClock, type Timeout } from '../../../core/runtime/clock.js';
import { HEARTBEAT, READ_BACK, VOTE_WAIT, VOTED_TERM } from '../../../core/store/timing.js';
import { Link } from '../connection/link.js';
import { readBack, type Candidate, type PrimaryAuthority } from './read-back.js';

/** Whoever decides on failovers: the Sentinels, or a Cluster's primaries. */
export interface Voters {
  /** How many replicas could be promoted. */
  readonly replicas: number;
  /** Why there may be no majority, with the cure. */
  readonly advice: string;
  /** The latest time since which a majority has named this server as the primary. */
  votedAt(): number;
  /** Asks them all now. Each answer leads to the authority's `voted`. */
  poll(): void;
}

/**
 * A server is still the primary if a majority of the voters says so. Short of that, every replica that could be
 * promoted has to acknowledge a write, since a promoted one acknowledges nothing.
 */
export class VoteAuthority implements PrimaryAuthority {
  readonly term = VOTED_TERM;
  private acknowledgedAt = -Infinity;
  private wanted = -Infinity;
  private timeout: Timeout | undefined;
  /** WAIT blocks its connection, so it has one of its own, for as long as the votes are missing. */
  private link: Link | undefined;
  private asking = false;

  constructor(
    private readonly candidate: Candidate,
    private readonly voters: Voters,
  ) {}

  get confirmedAt(): number {
    return Math.max(this.voters.votedAt(), this.acknowledgedAt);
  }

  get problem(): string {
    return `no majority confirms that this server is still the primary, and not every replica answers. ${this.voters.advice}`;
  }

  interval(): number {
    return READ_BACK;
  }

  connected(): void {
    this.acknowledgedAt = -Infinity;
    this.close();
  }

  confirm(time: number): void {
    this.wanted = Math.max(this.wanted, time);
    if (this.timeout) return;
    this.voters.poll();
    this.timeout = systemClock.setTimeout(() => {
      this.timeout = undefined;
      void this.askReplicas();
    }, VOTE_WAIT);
    this.timeout.unref();
  }

  voted(): void {
    if (this.wanted === -Infinity || this.voters.votedAt() < this.wanted) return;
    this.wanted = -Infinity;
    this.candidate.member.update();
    if (now() > this.acknowledgedAt + VOTED_TERM) this.close();
  }

  close(): void {
    this.timeout?.cancel();
    this.link?.close();
    this.timeout = this.link = undefined;
  }

  private async askReplicas(): Promise<void> {
    const { candidate } = this;
    if (this.asking || this.confirmedAt >= this.wanted || !candidate.member.answered) return;
    const link = (this.link ??= new Link({ target: () => candidate.target(), up: () => void this.askReplicas() }));
    const needed = Math.max(this.voters.replicas, candidate.replicas);
    const sentAt = now();
    this.asking = true;
    const [same, acks] = await link
      .request((socket) => Promise.all([readBack(candidate, socket), needed && socket.wait(needed, HEARTBEAT)]))
      .catch(() => ['behind', 0] as const);
    this.asking = false;
    if (link !== this.link || typeof same !== 'number' || acks < needed) return;
    this.acknowledgedAt = sentAt;
    candidate.member.update();
  }
}
