import type { Redis, RedisOptions } from 'ioredis';
import { nameOf, throughNat, type Address } from './topology.js';

/** A run of slots, as one node sees it. */
export interface SlotRange {
  readonly from: number;
  readonly to: number;
  readonly primary: Address;
  readonly replicas: readonly Address[];
}

type Endpoint = [host: string | null, port: number];

export async function readSlotMap(socket: Redis, natMap: RedisOptions['natMap']): Promise<SlotRange[]> {
  const ranges = (await socket.call('cluster', 'slots')) as [number, number, Endpoint, ...Endpoint[]][];
  // A node that knows no address for itself means the one that it was reached on.
  const address = ([host, port]: Endpoint): Address => throughNat({ host: host || socket.options.host!, port }, natMap);
  return ranges.toSorted((a, b) => a[0] - b[0]).map(([from, to, primary, ...replicas]) => ({
    from,
    to,
    primary: address(primary),
    replicas: replicas.map(address),
  }));
}

/** Splits `host:port`, where the host may be an IPv6 address, with or without brackets. */
export function parseAddress(text: string): Address {
  const colon = text.lastIndexOf(':');
  return { host: text.slice(0, colon).replace(/^\[(.*)]$/, '$1'), port: Number(text.slice(colon + 1)) };
}

/** Equal for two maps that give each slot to the same primary. */
export function signatureOf(ranges: readonly Omit<SlotRange, 'replicas'>[]): string {
  return ranges.map(({ from, to, primary }) => `${from}-${to}@${nameOf(primary)}`).join();
}

export function covers(ranges: readonly SlotRange[], slot: number): boolean {
  return ranges.some(({ from, to }) => from <= slot && slot <= to);
}
