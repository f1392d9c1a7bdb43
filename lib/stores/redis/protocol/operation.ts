import {
  limitConflict,
  type AcquireAnswer,
  type Claim,
  type Failure,
  type KeyState,
  type Kind,
  type LeaseAnswer,
} from '../../../core/store/lock-store.js';
import { Assert, REPLY, Verb } from './codes.js';
import { asciiBulk, bulk } from './script-call.js';

export type Reply =
  | number
  | [typeof REPLY.busy, holder: Buffer, expiresIn: number]
  | [typeof REPLY.limit, limit: Buffer]
  | [typeof REPLY.state, holders: [name: Buffer, token: number, expiresIn: number][], waiters: Buffer[]];

export type StateAnswer = ({ readonly status: 'state' } & KeyState) | Failure;
export type AssertAnswer = LeaseAnswer | { readonly status: 'overtaken' };
export type PlaceAnswer = AcquireAnswer | { readonly status: 'vanished' };
export type Answer = PlaceAnswer | AssertAnswer | StateAnswer;

const PLAIN_RELEASE = asciiBulk(Verb.release);
export const OK: LeaseAnswer = { status: 'ok' };
const GONE: LeaseAnswer = { status: 'gone' };
const REVOKED: LeaseAnswer = { status: 'revoked' };

/** A claim that stands for no acquisition, for the verbs that need none. */
export const NO_CLAIM: Claim = { key: '', id: 0, kind: 'read', ttl: 0, token: 0 };

/** One operation of a batch: how it is written for the script, and how its reply is read. */
export class Operation {
  id: number | string;
  token: number;
  rank = 0;
  /** One of `Place` for an acquire, and of `Assert` for a renewal. */
  flag = 0;
  /** Set for one hop by a Cluster's ASK. */
  asking = false;
  /** How often it has been sent again, after a redirect or a token that did not rise. */
  repeats = 0;
  /** Whether it has been written to a socket. */
  sent = false;
  /** When it stops waiting for recovery, once it has begun to. */
  waitsUntil = 0;

  constructor(
    readonly verb: Verb,
    /** With its prefix. */
    readonly key: string,
    readonly claim: Claim,
    readonly ms: number,
    readonly done: (answer: never) => void,
  ) {
    this.id = claim.id;
    this.token = claim.token;
  }

  /** Whether success promises a lease, which is void outside its epoch. */
  get promises(): boolean {
    return this.verb === Verb.acquire || this.verb === Verb.renew;
  }

  /** Whether it can take a free key, which nothing may while a roll is open. */
  get takes(): boolean {
    return this.verb === Verb.acquire || (this.verb === Verb.renew && this.flag === Assert.ifFree);
  }

  get displaces(): boolean {
    return this.verb === Verb.renew && this.flag === Assert.displacing;
  }

  encode(tokenFloor: number): string {
    const { id, verb, ms } = this;
    const token = verb === Verb.acquire ? tokenFloor : this.token;
    if (verb === Verb.release && ms === 0 && token === 0) return asciiBulk(`${id}`) + PLAIN_RELEASE;
    const name = typeof id === 'number' ? asciiBulk(`${id}`) : bulk(id);
    return name + asciiBulk(`${verb} ${letterOf(this.claim.kind)} ${ms} ${token} ${this.rank} ${this.flag}`);
  }

  decode(reply: Reply): Answer {
    if (typeof reply === 'number') {
      if (reply > 0) return { status: 'granted', token: reply };
      if (reply === REPLY.ok) return OK;
      if (reply === REPLY.vanished) return { status: 'vanished' };
      if (reply === REPLY.overtaken) return { status: 'overtaken' };
      if (this.verb === Verb.acquire) return { status: 'busy', holder: 'foreign', expiresIn: 0, foreign: true };
      if (this.verb === Verb.inspect) return { status: 'state', holders: [], waiters: [], foreign: true };
      return reply === REPLY.revoked ? REVOKED : GONE;
    }
    if (reply[0] === REPLY.busy) return { status: 'busy', holder: String(reply[1]), expiresIn: reply[2] };
    if (reply[0] === REPLY.limit) return { status: 'refused', reason: limitConflict(this.claim.kind, Number(reply[1]))! };
    const holders = reply[1].map(([name, token, expiresIn]) => ({ name: String(name), token, expiresIn }));
    return { status: 'state', holders, waiters: reply[2].map(String), foreign: false };
  }

  finish(answer: Answer): void {
    this.done(answer as never);
  }

  fail(error: Error): void {
    this.finish({ status: 'failed', error, sent: this.sent });
  }

  /** The operation that hands this one's grant back. */
  yielding(token: number): Operation {
    return Object.assign(new Operation(Verb.yield, this.key, this.claim, 0, ignore), { token, rank: this.rank, asking: this.asking });
  }
}

function letterOf(kind: Kind): string | number {
  return kind === 'write' ? 'w' : kind === 'read' ? 'r' : kind;
}

export function ignore(): void {}
