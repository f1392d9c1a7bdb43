import { randomInt } from 'node:crypto';
import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { HEARTBEAT, READ_BACK, READ_BACK_PER_MEMBER, READ_BACK_TERM, REDIAL, SLOW_READ_BACK } from '../../../core/store/timing.js';
import type { Authority } from '../../roster/member-host.js';
import type { Member } from '../../roster/member.js';
import { Dial, type Target } from '../connection/dial.js';
import type { RosterClient } from './roster-client.js';

/** An authority, with what a primary needs to run it. */
export interface PrimaryAuthority extends Authority {
  /** Why confirmations are missing, with the cure. */
  readonly problem: string;
  /** The locks have a new connection, which was dialled at this time. */
  connected(dialledAt: number): void;
  close(): void;
}

/** The primary that an authority confirms. */
export interface Candidate {
  readonly member: Member;
  readonly roster: RosterClient;
  /** How many replicas its INFO lists. */
  readonly replicas: number;
  target(): Target | undefined;
  /** Another server is the primary now. */
  move(): void;
}

/**
 * Checks whether another socket reaches the server that has the instance's heartbeats. Resolves with the time from
 * which that shows it to be the same server: a replica that had this heartbeat had not been promoted by then.
 */
export async function readBack({ member, roster }: Candidate, socket: Redis): Promise<number | 'other' | 'behind'> {
  const { written, intactAt, server, homeless } = member.state;
  const found = await roster.readBack(socket);
  if (server && found.server !== server) return 'other';
  return found.written >= written || homeless ? intactAt : 'behind';
}

/** For a plain URL. An open socket stays with the old server when the URL moves, so a fresh one asks who is there now. */
export class ReadBackAuthority implements PrimaryAuthority {
  readonly term = READ_BACK_TERM;
  confirmedAt = -Infinity;
  problem = 'a new connection to Redis has not been answered yet';
  private readonly dials = new Set<Dial>();
  private startedAt = -Infinity;
  private connectedAt = -Infinity;
  private behind = false;
  private round: { readonly beats: number; readonly from: number; readonly first: number } | undefined;

  constructor(private readonly candidate: Candidate) {}

  /**
   * A large fleet must take turns, so that somebody looks within each READ_BACK. Its instances often connect together,
   * so the first round on a connection, or at a new pace, is cut short at random.
   */
  interval(members: number): number {
    // A doubt is settled straight after the next heartbeat.
    if (this.behind) return 0;
    const interval = Math.min(Math.max(members * READ_BACK_PER_MEMBER, READ_BACK), SLOW_READ_BACK);
    const beats = Math.round(interval / HEARTBEAT);
    if (beats * HEARTBEAT <= READ_BACK) return interval;
    if (beats !== this.round?.beats) this.round = { beats, from: this.confirmedAt, first: randomInt(1, beats + 1) * HEARTBEAT };
    return this.confirmedAt === this.round.from ? this.round.first : interval;
  }

  connected(dialledAt: number): void {
    this.confirmedAt = this.connectedAt = dialledAt;
    this.behind = false;
    this.round = undefined;
  }

  confirm(time: number): void {
    if (this.confirmedAt >= time || now() < this.startedAt + REDIAL) return;
    void this.check();
  }

  close(): void {
    for (const dial of this.dials) dial.abort();
  }

  private async check(): Promise<void> {
    const { candidate, connectedAt } = this;
    const startedAt = (this.startedAt = now());
    const dial = new Dial(candidate.target()!, true);
    this.dials.add(dial);
    const outcome = await dial.open((socket) => readBack(candidate, socket)).catch((error: Error) => error);
    dial.abort();
    this.dials.delete(dial);
    if (connectedAt !== this.connectedAt) return;
    if (outcome instanceof Error) {
      this.problem = `a new connection to Redis fails, so the address may have moved: ${outcome.message}`;
      return;
    }
    this.startedAt = -Infinity;
    // A flush takes the heartbeat too, but then the next heartbeat has put it back.
    if (outcome === 'other' || (outcome === 'behind' && this.behind)) return candidate.move();
    this.behind = outcome === 'behind';
    if (outcome === 'behind') return candidate.member.hint();
    this.confirmedAt = Math.max(this.confirmedAt, Math.min(startedAt, outcome));
    candidate.member.update();
  }
}
