import {
  TOKENS_PER_PERMIT,
  type AcquireAnswer,
  type Claim,
  type Failure,
  type KeyState,
  type LeaseAnswer,
} from '../../../core/store/lock-store.js';
import { Assert, REPLY, Verb } from './codes.js';
import { kindOf, letterOf, notesOf, readNotes } from './notes.js';
import { asciiBulk, bulk } from './script-call.js';

type HolderReply = [name: Buffer, kind: Buffer, token: number, expiresIn: number, heldFor: number];

export type Reply =
  | number
  | [typeof REPLY.busy, holder: Buffer, expiresIn: number, rest: number]
  | [typeof REPLY.spares, token: number]
  | [typeof REPLY.ahead, token: number]
  | [typeof REPLY.state, holders: HolderReply[], waiters: Buffer[]];

export type StateAnswer = ({ readonly status: 'state' } & KeyState) | Failure;
export type AssertAnswer = LeaseAnswer | { readonly status: 'overtaken' };
export type PlaceAnswer = AcquireAnswer | { readonly status: 'vanished' };
export type Answer = PlaceAnswer | AssertAnswer | StateAnswer;

const PLAIN_RELEASE = asciiBulk(Verb.release);
export const OK: LeaseAnswer = { status: 'ok' };
const GONE: LeaseAnswer = { status: 'gone' };
const REVOKED: LeaseAnswer = { status: 'revoked' };

const framedOrder = rememberLast((verb, kind, ms, token, rank, flag, notes) => asciiBulk(`${verb} ${kind} ${ms} ${token} ${rank} ${flag}${notes}`));

/** Most operations of a batch give the same order as the one before. */
function rememberLast(format: (...fields: (string | number)[]) => string): typeof format {
  let last: (string | number)[] = [];
  let text = '';
  return (...fields) => {
    let same = 0;
    while (same < fields.length && fields[same] === last[same]) same++;
    if (same < fields.length) text = format(...(last = fields));
    return text;
  };
}

/** A claim that stands for no acquisition, for the verbs that need none. */
export const NO_CLAIM: Claim = { key: '', id: 0, kind: 'read', permits: 1, label: undefined, ttl: 0, token: 0 };

/** One operation of a batch: how it is written for the script, and how its reply is read. */
export class Operation {
  id: number | string;
  token: number;
  rank = 0;
  /** One of `Place` for an acquire, and of `Assert` for a renewal. */
  flag = 0;
  /** Whether an acquire asks for spare tokens. */
  spares = false;
  /** For a hand-over, and for taking one over. */
  ticket = '';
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
    return this.verb === Verb.acquire || this.verb === Verb.renew || this.ticket !== '';
  }

  /** Whether it can make a new holder, which nothing may while a roll is open. */
  get takes(): boolean {
    return this.verb === Verb.acquire || this.verb === Verb.takeOver || (this.verb === Verb.renew && this.flag === Assert.ifFree);
  }

  get displaces(): boolean {
    return this.verb === Verb.renew && this.flag === Assert.displacing;
  }

  /** A ticket is good in one epoch only, since old data could bring back one that has been used. */
  encode(tokenFloor: number, epoch: string): string {
    const { id, verb, ms } = this;
    const token = verb === Verb.acquire || verb === Verb.takeOver ? tokenFloor : this.token;
    const name = typeof id === 'number' ? asciiBulk(`${id}`) : bulk(id);
    if (verb === Verb.release && ms === 0 && token === 0) return name + PLAIN_RELEASE;
    const ticket = this.ticket && `;${verb === Verb.handOver ? 't' : 'u'}=${this.ticket}.${epoch}.`;
    const flag = this.spares ? `${this.flag}+` : this.flag;
    return name + framedOrder(verb, letterOf(this.claim), ms, token, this.rank, flag, notesOf(this.claim) + ticket);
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
    if (reply[0] === REPLY.spares) return { status: 'granted', token: reply[1], spares: TOKENS_PER_PERMIT };
    if (reply[0] === REPLY.ahead) return { status: 'granted', token: reply[1], ahead: true };
    if (reply[0] === REPLY.busy) {
      const { name: holder, label, cooling } = readNotes(String(reply[1]));
      return { status: 'busy', holder, label, cooling, expiresIn: reply[2], rest: reply[3] };
    }
    const holders = reply[1].map(([text, kind, token, expiresIn, heldFor]) => {
      const { name, label, permits } = readNotes(String(text));
      return { name, label, permits, kind: kindOf(String(kind)), token, expiresIn, heldFor };
    });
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

export function ignore(): void {}
