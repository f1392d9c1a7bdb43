/** What the lock script answers, besides a token. `busy`, `spares`, `ahead` and `state` begin a list. */
export const REPLY = {
  ok: 0,
  gone: -1,
  revoked: -2,
  foreign: -3,
  busy: -4,
  /** A permit's token, and the range above it. */
  spares: -5,
  state: -6,
  /** The server lacks the epoch that the request was made in. */
  stale: -7,
  late: -8,
  /** A waiter's place is missing. It has a new one. */
  vanished: -9,
  /** A later grant stands in the way of an assertion, or has used the ticket. */
  overtaken: -10,
  /** A quorum's token that is ahead of the clock. */
  ahead: -11,
} as const;

export const Verb = {
  acquire: 'a',
  renew: 'r',
  release: 'd',
  yield: 'y',
  handOver: 'h',
  takeOver: 't',
  revoke: 'x',
  inspect: 'i',
} as const;
export type Verb = (typeof Verb)[keyof typeof Verb];

/** What an acquire does about the queue: nothing, join it, join it and report a missing place, or only keep a place. */
export const Place = { none: 0, wanted: 1, expected: 2, only: 3 } as const;

/** What a renewal does if the server lacks the hold: nothing, take a free key, or displace earlier grants. */
export const Assert = { never: 0, ifFree: 1, displacing: 2 } as const;

/** The same names for Lua, as one line of local constants. */
export function luaConstants(prefix: string, codes: Readonly<Record<string, number>>): string {
  const names = Object.keys(codes).map((name) => prefix + name.toUpperCase());
  return `local ${names.join(', ')} = ${Object.values(codes).join(', ')}`;
}
