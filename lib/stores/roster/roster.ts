/** An app instance on the roster. */
export interface Entry {
  /** `absent` until it answers an open roll. One that is `gone` stays listed until then, so that nobody adds it back. */
  readonly state: 'present' | 'absent' | 'gone';
  /** How long it trusts its locks after a counted heartbeat. */
  readonly timeout: number;
  /** How long after the epoch's first counted heartbeat it is struck off, if absent. */
  readonly wait: number;
}

/** By the instances' names. */
export type List = Readonly<Record<string, Entry>>;

/** The entry that keeps a roll open for instances that nobody knows. Nobody answers for it. */
export const STRANGERS = '*';

/** What every heartbeat reads. Its size does not depend on the number of instances. Times are the server's. */
export interface Roster {
  /** Random. Within one epoch the server has lost nothing. */
  readonly epoch: string;
  /** Rises with each change of the list. */
  readonly version: number;
  readonly changedAt: number;
  /** Whether the roll is open: somebody is absent, and nobody may be granted a lock. */
  readonly open: boolean;
  /** When the epoch had its first counted heartbeat, or 0. */
  readonly since: number;
  /** Why the roll was called. */
  readonly cause: string;
  /** Stands for the Cluster slots that the epoch is known to cover. */
  readonly scope: string;
}

/** An instance's last heartbeat. */
export interface Beat {
  readonly epoch: string;
  /** Rises with each request of the instance, through all epochs. */
  readonly sequence: number;
  /** The version of the list that the instance has in its memory. */
  readonly version: number;
  readonly timeout: number;
  readonly at: number;
}

/** The heartbeats that a request has read, by name. An instance that has none maps to `undefined`. */
export type Beats = ReadonlyMap<string, Beat | undefined>;

/**
 * What an instance asks for, besides its heartbeat. All but `call` and `leave` take effect only on an intact epoch.
 *
 * - `beat` also reads the heartbeats of `names`.
 * - `call` opens a new epoch with this list, if the roster still has the stamp that was `expected`.
 * - `answer` lists the instance as present. While the roll is open, it also adds the absentees in `list`.
 * - `strike` removes those of `names` that are absent.
 * - `prune` removes one instance, if its heartbeat still has this sequence number.
 * - `leave` removes the instance itself, from the given epoch or from any.
 */
export type Action =
  | { readonly verb: 'beat' | 'strike'; readonly names: readonly string[] }
  | {
      readonly verb: 'call';
      readonly expected: string;
      readonly next: string;
      readonly cause: string;
      readonly list: List;
      /** Those that were listed and are not awaited, whose heartbeats are deleted. */
      readonly names: readonly string[];
    }
  | { readonly verb: 'answer'; readonly list: List }
  | { readonly verb: 'prune'; readonly names: readonly [string]; readonly last: number }
  | { readonly verb: 'leave'; readonly from?: string };

export type Request = Action &
  Omit<Beat, 'at'> & {
    /** The sequence number of the last heartbeat that the server confirmed in this epoch, or 0. */
    readonly written: number;
    /** Whether the server has been confirmed as the primary since this instance entered the epoch. */
    readonly confirmed: boolean;
  };

/** The server after a request. */
export interface View {
  /** The server's clock. */
  readonly now: number;
  /** The server's `run_id`, or '' if it hides its identity. */
  readonly server: string;
  /** Whether a grant can wait for the replicas. */
  readonly hasWait: boolean;
  /** The Cluster slots that the server has now, as in `Roster.scope`. */
  readonly scope: string;
  /** A Cluster node whose every slot is migrating has no place for a roster. */
  readonly homeless: boolean;
  /** Differs after any change of the roster. */
  readonly stamp: string;
  readonly roster: Roster | undefined;
  /** Left out when the instance has this version already. */
  readonly list: List | undefined;
  /** Whether the roster was begun on another server, or before a promotion. */
  readonly replaced: boolean;
  /** Whether it is the request's epoch, on its own server, with the last confirmed heartbeat still there. */
  readonly intact: boolean;
  /** The sequence number of the instance's own heartbeat, or 0 if it has none. */
  readonly written: number;
  /** The heartbeats of the request's `names`. */
  readonly beats: readonly (Beat | undefined)[];
}

/** For how long the epoch has been confirmed. Nobody who missed it is trusted for longer than that after its timeout. */
export function ageOf({ roster, now }: View): number {
  return roster?.since ? Math.max(now - roster.since, 0) : 0;
}

export function namesIn(list: List, ...states: Entry['state'][]): string[] {
  return Object.keys(list).filter((name) => states.includes(list[name]!.state));
}
