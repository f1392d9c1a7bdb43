import {
  limitConflict,
  type AcquireAnswer,
  type Claim,
  type Failure,
  type KeyState,
  type Kind,
  type LeaseAnswer,
} from '../../../core/store/lock-store.js';
import { REPLY } from './lock.lua.js';
import { asciiBulk, bulk } from './script-call.js';

export const Verb = { acquire: 'a', renew: 'r', release: 'd', yield: 'y', revoke: 'x', inspect: 'i' } as const;
export type Verb = (typeof Verb)[keyof typeof Verb];

export type Reply =
  | number
  | [typeof REPLY.busy, holder: Buffer, expiresIn: number]
  | [typeof REPLY.limit, limit: Buffer]
  | [typeof REPLY.state, holders: [name: Buffer, token: number, expiresIn: number][], waiters: Buffer[]];

export type StateAnswer = ({ readonly status: 'state' } & KeyState) | Failure;
type Answer = AcquireAnswer | LeaseAnswer | StateAnswer;

const PLAIN_RELEASE = asciiBulk(Verb.release);
const OK: LeaseAnswer = { status: 'ok' };
const GONE: LeaseAnswer = { status: 'gone' };
const REVOKED: LeaseAnswer = { status: 'revoked' };

/** A claim that stands for no acquisition, for the verbs that need none. */
export const NO_CLAIM: Claim = { key: '', id: 0, kind: 'read', ttl: Infinity, token: 0 };

/** One operation of a batch: how it is written for the script, and how its reply is read. */
export class Operation {
  id: number | string;
  readonly kind: Kind;
  token: number;
  /** The lease that a grant must sit out after data loss, or that a renewal is racing. */
  lease: number;
  rank = 0;
  flag = false;
  /** Set for one hop by a Cluster's ASK. */
  asking = false;
  redirects = 0;

  constructor(
    readonly verb: Verb,
    /** With its prefix. */
    readonly key: string,
    claim: Claim,
    readonly ms: number,
    readonly done: (answer: never) => void,
  ) {
    this.id = claim.id;
    this.kind = claim.kind;
    this.token = claim.token;
    this.lease = claim.ttl;
  }

  /** Whether success promises a lease, which replicas must then confirm. */
  get promises(): boolean {
    return this.verb === Verb.acquire || this.verb === Verb.renew;
  }

  /** `recovering`: the server has just lost data, so a hold that it lacks is no news. */
  encode(recovering: boolean, tokenFloor: number): string {
    const { id, verb, kind, ms } = this;
    const token = verb === Verb.acquire ? tokenFloor : this.token;
    if (verb === Verb.release && ms === 0 && token === 0) return asciiBulk(`${id}`) + PLAIN_RELEASE;
    const flag = this.flag || (recovering && verb === Verb.renew) ? 1 : 0;
    const letter = kind === 'write' ? 'w' : kind === 'read' ? 'r' : kind;
    const name = typeof id === 'number' ? asciiBulk(`${id}`) : bulk(id);
    return name + asciiBulk(`${verb} ${letter} ${ms} ${token} ${this.rank} ${flag}`);
  }

  decode(reply: Reply, recovering: boolean): Answer {
    if (typeof reply === 'number') {
      if (reply > 0) return { status: 'granted', token: reply };
      if (reply === REPLY.ok || (recovering && this.verb === Verb.release)) return OK;
      if (this.verb === Verb.acquire) return { status: 'busy', holder: 'foreign', expiresIn: 0, foreign: true };
      if (this.verb === Verb.inspect) return { status: 'state', holders: [], waiters: [], foreign: true };
      return reply === REPLY.revoked ? REVOKED : GONE;
    }
    if (reply[0] === REPLY.busy) return { status: 'busy', holder: String(reply[1]), expiresIn: reply[2] };
    if (reply[0] === REPLY.limit) return { status: 'refused', reason: limitConflict(this.kind, Number(reply[1]))! };
    const holders = reply[1].map(([name, token, expiresIn]) => ({ name: String(name), token, expiresIn }));
    return { status: 'state', holders, waiters: reply[2].map(String), foreign: false };
  }

  finish(answer: Answer): void {
    this.done(answer as never);
  }

  fail(error: Error, sent: boolean): void {
    this.finish({ status: 'failed', error, sent });
  }

  /** The operation that hands this one's grant back. */
  yielding(token: number): Operation {
    const claim = { ...NO_CLAIM, id: this.id as number, kind: this.kind, token };
    return Object.assign(new Operation(Verb.yield, this.key, claim, 0, ignore), { rank: this.rank });
  }
}

export function ignore(): void {}
