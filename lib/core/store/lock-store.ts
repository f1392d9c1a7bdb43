import type { Clock } from '../runtime/clock.js';

export { PLACE_TTL, REQUEST_TTL } from './timing.js';

/** Exclusive, shared without a limit, or shared by at most this many holders. */
export type Kind = 'write' | 'read' | number;

/** How many tokens above its own an exclusive grant may hand to local callers. Stores never issue these again. */
export const TOKENS_PER_GRANT = 1000;

/** The same for a permit, if its store could spare them. */
export const TOKENS_PER_PERMIT = 100;

/** One acquisition of one key. Its id stays the same across retries, which makes every request safe to repeat. */
export interface Claim {
  readonly key: string;
  /** Unique within the client. */
  readonly id: number;
  readonly kind: Kind;
  /** How many of a semaphore's permits it takes, and otherwise 1. */
  readonly permits: number;
  readonly label: string | undefined;
  /** Set at the release: while the claim lingers, the key refuses everyone at once. */
  readonly cooling?: boolean;
  /** The lease, in milliseconds. */
  readonly ttl: number;
  /** The highest token used under this claim, or 0. */
  readonly token: number;
  /** The token that the store issued. */
  readonly firstToken?: number;
}

export interface AcquireRequest extends Claim {
  readonly minHold: number;
  /** How long the store is to keep a grant: the larger of `ttl` and `minHold`. */
  readonly leaseMs: number;
  /** Whether to keep a place in the queue when the key is busy. */
  readonly queue: boolean;
  /** When the claim was first made, in epoch milliseconds. */
  readonly since: number;
  /** When this attempt was made. */
  readonly sentAt: number;
  /** Whether an earlier attempt was told busy. */
  readonly waited: boolean;
  /** Whether a permit is likely to pass among local callers, who each need a token. */
  readonly wantsSpares: boolean;
}

/** No usable answer. If the request was `sent`, it may have taken effect, or may yet. */
export interface Failure {
  readonly status: 'failed';
  readonly error: Error;
  readonly sent: boolean;
}

export interface Busy {
  readonly status: 'busy';
  /** The holder whose lease ends last, or '' when only earlier waiters are in the way. */
  readonly holder: string;
  readonly label?: string | undefined;
  readonly expiresIn: number;
  /** The key is cooling down, so nobody is to wait for it. */
  readonly cooling?: boolean;
  /** How much later than usual to ask again, because many wait ahead. */
  readonly rest?: number;
  /** The key holds a value that is not one of our locks. */
  readonly foreign?: true;
  /** The store may have kept a place in the queue, whatever the request asked for. */
  readonly queued?: true;
}

export interface Granted {
  readonly status: 'granted';
  readonly token: number;
  /** For a permit: how many tokens above its own it may use. */
  readonly spares?: number;
  /** On a quorum's node: the token is ahead of that node's clock. */
  readonly ahead?: true;
}

export type AcquireAnswer =
  | Granted
  | { readonly status: 'refused'; readonly reason: string }
  | Busy
  | Failure;

export type LeaseAnswer = { readonly status: 'ok' | 'gone' | 'revoked' } | Failure;

/** `overtaken`: another claim has just used the ticket. */
export type TakeOverAnswer = Granted | { readonly status: 'gone' | 'overtaken' } | Failure;

export interface HolderState extends Pick<Claim, 'kind' | 'permits' | 'label' | 'token'> {
  readonly name: string;
  readonly expiresIn: number;
  readonly heldFor: number;
}

/** A key as a store sees it. A name is `<client name>#<claim id>`. */
export interface KeyState {
  readonly holders: readonly HolderState[];
  readonly waiters: readonly string[];
  readonly foreign: boolean;
}

export interface ListedKey extends KeyState {
  readonly key: string;
}

export function isInUse({ holders, waiters, foreign }: KeyState): boolean {
  return foreign || holders.length + waiters.length > 0;
}

/** A claim that its client holds now. A store puts it back after a loss of data, or ends it. */
export interface HeldClaim extends Claim {
  readonly firstToken: number;
  /** The client counts on the store to keep the claim until then. */
  readonly expiresAt: number;
  /** The key is to stay taken until then, even after a release. */
  readonly keepUntil: number;
  /** Tells the holders, before it returns, that the lock was lost for this reason. */
  lose(reason: string): void;
}

export interface LockLogger {
  warn(message: string): void;
  error(message: string): void;
}

/** What a store may ask of the app instance that it serves. */
export interface StoreClient {
  /** Unique, with no white space and no `#`. */
  readonly name: string;
  readonly logger: LockLogger;
  /** A hint that this claim should ask again: its turn may have come, or it may have been revoked. False if it has ended. */
  wake(key: string, id: number): boolean;
  /** The same hint for every claim. */
  wakeAll(): void;
  /** The claims that are held now. Each is the object that `release` is given. */
  held(): HeldClaim[];
}

/**
 * One client's way to a store. Each request is one attempt: waiting, renewal and retries belong to the core.
 * `done` is called exactly once, never synchronously. These are callbacks because, under AsyncLocalStorage,
 * promises are the largest cost of a lock.
 */
export interface StoreConnection {
  /** Resolves once locks can be granted or the store has proved unreachable. Rejects if it is unfit for locks. */
  ready(): Promise<void>;
  acquire(request: AcquireRequest, done: (answer: AcquireAnswer) => void): void;
  /** Makes the lease last at least `ms` from now. */
  renew(claim: Claim, ms: number, done: (answer: LeaseAnswer) => void): void;
  /** Gives up the hold or the place in the queue. The key stays taken for `linger` milliseconds. */
  release(claim: Claim, linger: number, done: (answer: LeaseAnswer) => void): void;
  /** Ends the hold, and keeps the key taken for `ms` for whoever brings the ticket. */
  handOver(claim: Claim, ticket: string, ms: number, done: (answer: LeaseAnswer) => void): void;
  /** Grants the claim the hold that was handed over with this ticket, if no other claim has had it. */
  takeOver(claim: Claim, ticket: string, ms: number, done: (answer: TakeOverAnswer) => void): void;
  /**
   * Nothing while the store vouches for this claim. Otherwise the event loop was blocked for too long, and nobody may
   * rely on the claim until the promise resolves. By then the store vouches for it again, or has called its `lose`.
   */
  doubt(claim: Claim, time: number): Promise<void> | undefined;
  /** Reads a key, after stopping the renewals of the holders named in `revoke` and waking them. */
  inspect(key: string, revoke: readonly string[]): Promise<KeyState>;
  /** The keys that begin with this text and are in use, a few at a time. */
  list(start: string): AsyncIterable<readonly ListedKey[]>;
  /** Rejects unless a lock could be granted now. */
  check(): Promise<void>;
  close(): Promise<void>;
}

/** Where locks live. Also the injection token that a test overrides. */
export abstract class LockStore {
  /** The time of the apps that use this store. Default: the system's. */
  declare readonly clock?: Clock;

  abstract connect(client: StoreClient): StoreConnection;
}

/** Whether a claim may join holders of kind `held`, who have `taken` permits. Two limits on one key take turns. */
export function admits({ kind, permits }: Pick<Claim, 'kind' | 'permits'>, held: Kind | undefined, taken: number): boolean {
  return held === undefined || (kind === held && (kind === 'read' || (kind !== 'write' && taken + permits <= kind)));
}
