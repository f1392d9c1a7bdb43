import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { RECOVERY_WAIT } from '../../../core/store/timing.js';
import type { Member } from '../../roster/member.js';
import type { Link } from '../connection/link.js';
import { TransientError } from '../connection/redis-error.js';
import { Verb } from '../protocol/codes.js';
import { OK, type Answer, type Operation } from '../protocol/operation.js';
import type { Eviction } from './eviction.js';
import type { ReplicaAcks } from './replica-acks.js';
import type { RosterClient } from './roster-client.js';
import type { ServerClock } from './server-clock.js';

/** All that is known of one primary. */
export interface Server {
  readonly link: Link;
  readonly member: Member;
  readonly roster: RosterClient;
  readonly serverClock: ServerClock;
  readonly eviction: Eviction;
  readonly acks: ReplicaAcks;
  /** Why no lock can be granted now, if so. */
  problem(): Error | undefined;
  submit(operation: Operation): void;
}

/** How things stood when a batch was sent. */
export interface Call {
  readonly socket: Redis;
  readonly epoch: string;
  /** Whether every hold was back. */
  readonly answered: boolean;
  readonly leastToken: number;
}

const MAX_REPEATS = 3;

/** Applies the roster's rules to one primary's operations: which may be sent, and which replies may be believed. */
export class Gate {
  constructor(private readonly server: Server) {}

  /** An operation that may not be sent now fails, or waits for recovery. */
  admits(operation: Operation, time: number): boolean {
    const { link, member, eviction } = this.server;
    if (link.client) {
      if (!operation.promises) return true;
      member.need(operation.claim.ttl, time);
      if (operation.takes ? time < member.grantsUntil && !eviction.fault : member.answered) return true;
      if (operation.displaces && member.entered) return true;
    }
    this.postpone(operation, time);
    return false;
  }

  /** For an operation that the server did not run, because its epoch or its time had passed. */
  refused(operation: Operation, time: number): void {
    this.server.member.hint();
    this.postpone(operation, time);
  }

  /** `intact`: the server still had the call's epoch after it. */
  receive(operation: Operation, answer: Answer, call: Call, intact: boolean, time: number): void {
    const { member, serverClock } = this.server;
    if (!operation.promises) {
      const missed = answer.status === 'gone' && operation.verb === Verb.release && operation.claim.firstToken !== undefined;
      return missed ? this.confirmLoss(operation, answer, call) : operation.finish(answer);
    }
    const granted = answer.status === 'granted';
    // A quorum must not count a renewal on a node that it no longer trusts.
    const believed = intact && (operation.displaces || !member.state.trust.lapsed);
    const verdict = believed ? member.verdict(granted, operation.claim.ttl, call.epoch, time) : 'void';
    if (verdict === 'void') {
      operation.sent = true;
      // A lock that was taken over is not handed back: its ticket is void with the epoch, and the claim is released.
      if (granted && operation.verb === Verb.acquire) this.server.submit(operation.yielding(answer.token));
      return this.refused(operation, time);
    }
    if (verdict === 'wait' && (granted || (answer.status === 'ok' && !operation.displaces))) {
      return member.onChange(() => this.receive(operation, answer, call, intact, now()));
    }
    if (!granted || serverClock.accepts(answer.token, call.leastToken, time)) return operation.finish(answer);
    // The server's clock has stepped back. The repeat carries a floor for its token.
    operation.sent = true;
    if (operation.repeats++ < MAX_REPEATS) this.server.submit(operation);
    else operation.fail(new TransientError("Redis's clock has stepped back"));
  }

  /** A waiter asks again by itself, and is woken when grants resume. A renewal waits here, so that a short pause is no failure. */
  private postpone(operation: Operation, time: number): void {
    const { server } = this;
    operation.waitsUntil ||= time + RECOVERY_WAIT;
    const connecting = server.link.client !== undefined || server.link.error instanceof TransientError;
    if (connecting && !operation.takes && !operation.displaces && time < operation.waitsUntil) {
      return server.member.onChange(() => server.submit(operation));
    }
    const problem = server.problem();
    // The eviction policy bars grants only. Given as the reason, it would end a hold that can be put back later.
    const reason = operation.displaces && problem === server.eviction.fault ? undefined : problem;
    const error = reason ?? new TransientError('Redis may have lost data, which is being checked');
    process.nextTick(() => operation.fail(error));
  }

  /** A hold that went with the rest of the data was not lost: nothing is granted until this instance has answered the roll. */
  private confirmLoss(operation: Operation, gone: Answer, { socket, epoch, answered }: Call): void {
    const { link, roster, member } = this.server;
    if (!answered || link.client !== socket) return operation.finish(OK);
    void link
      .request(() => roster.hasEpoch(socket, epoch))
      .catch(() => false)
      .then((intact) => {
        if (!intact) member.hint();
        operation.finish(intact ? gone : OK);
      });
  }
}
