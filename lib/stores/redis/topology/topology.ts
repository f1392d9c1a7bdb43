import type { RedisOptions } from 'ioredis';
import type { Target } from '../connection/dial.js';
import type { Primary, PrimaryPlace } from '../primary.js';
import type { Operation } from '../protocol/operation.js';
import type { PrimaryAuthority } from '../recovery/read-back.js';

/** Knows which primary serves a key. */
export interface Topology {
  /** Those that serve keys of their own. */
  readonly primaries: readonly Primary[];
  /** The primary, or why none is known. */
  route(key: string): Primary | Error;
  /** On a Cluster, the shard that a key is moving to, or has moved to without the old one's word. */
  heir?(key: string): { readonly primary: Primary; readonly owns: boolean } | undefined;
  /** A server on which wake-ups arrive. */
  anyServer(): Target | undefined;
  /** Follows a Cluster's MOVED or ASK. */
  redirect?(operation: Operation, error: Error): void;
  /** Another instance has found a primary on another server. */
  look(): void;
  close(): Promise<unknown>;
}

export interface TopologyHost {
  readonly prefix: string;
  openPrimary<A extends PrimaryAuthority>(place: PrimaryPlace<A>): Primary<A>;
  /** Keys have passed from one primary to another. */
  rerouted(): void;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

export function nameOf({ host, port }: Address): string {
  return `${host}:${port}`;
}

/** Where a server that announces this address can be reached. */
export function throughNat(address: Address, natMap: RedisOptions['natMap']): Address {
  return (typeof natMap === 'function' ? natMap(nameOf(address)) : natMap?.[nameOf(address)]) ?? address;
}
