import type { RedisOptions } from 'ioredis';
import type { Operation } from '../protocol/operation.js';
import type { Primary, PrimaryPlace } from '../primary.js';

/** Knows which primary serves a key. */
export interface Topology {
  readonly primaries: readonly Primary[];
  /** The primary, or why none is known. */
  route(key: string): Primary | Error;
  /** A server on which wake-ups arrive. */
  anyServer(): RedisOptions | undefined;
  /** Follows a Cluster's MOVED or ASK. */
  redirect?(operation: Operation, error: Error): void;
  close(): void;
}

export interface TopologyHost {
  openPrimary(place: PrimaryPlace): Primary;
  /** `anyServer` has a new answer, and the old one is not to be trusted. */
  serverMoved(): void;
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
