import type { Clock } from '../../core/runtime/clock.js';
import type { Request, View } from './roster.js';

/** Whoever can confirm that a server is still the primary: the Sentinels, a Cluster, the replicas or the URL itself. */
export interface Authority {
  /** The latest time at which the server on the present connection is known to have been the primary. */
  readonly confirmedAt: number;
  /** How long after `confirmedAt` that server may grant. Equal for all instances. */
  readonly term: number;
  /** How old a confirmation may get before another is asked for, in a fleet of this size. */
  interval(members: number): number;
  /** Asks for a confirmation of `time` or later, and calls the member's `update` when it has one. */
  confirm(time: number): void;
}

/** All that a member needs from outside. The protocol itself does no I/O. */
export interface MemberHost {
  readonly name: string;
  readonly clock: Clock;
  readonly authority: Authority;
  /** `heartbeatTimeout`, if one was given. */
  readonly timeout: number | undefined;
  /** A name for an epoch, which no instance has used before. */
  newEpoch(): string;
  /** Runs a request on the connection that the locks use. `done` is called once, never synchronously. */
  send(request: Request, done: (view: View | Error) => void): void;
  /** Puts every hold back into the epoch that was just entered, or tells its holder. `done` gets false if it gave up. */
  assertHolds(done: (complete: boolean) => void): void;
  /** Tells every holder, before it returns. */
  loseHolds(): void;
  longestTtl(): number;
  /** The member has entered another epoch. `moved`: possibly on another server. */
  entered(moved: boolean): void;
  /** Any of the member's public state may have changed. */
  changed(): void;
}
