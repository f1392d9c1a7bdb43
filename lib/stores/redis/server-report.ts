import { performance } from 'node:perf_hooks';
import type { Redis } from 'ioredis';
import { now } from '../../core/runtime/clock.js';
import { isDenied } from './connection/redis-error.js';

/** What a server says of itself. */
export interface ServerReport {
  /** The server's clock less ours, in milliseconds. It is too large by up to `roundTrip`. */
  readonly clockOffset: number;
  readonly roundTrip: number;
  /** The server's clock less our monotonic one, which a step of our own wall clock does not move. */
  readonly steadyOffset: number;
  /** The fields of INFO: none where it is denied. */
  readonly info: ReadonlyMap<string, string>;
}

export async function askServer(client: Redis, withInfo: boolean): Promise<ServerReport> {
  const askedAt = now();
  const steadyAt = performance.now();
  const [[seconds, micros], info] = await Promise.all([client.time(), withInfo ? readInfo(client) : new Map()]);
  const reading = Number(seconds) * 1000 + Number(micros) / 1000;
  return { clockOffset: reading - askedAt, steadyOffset: reading - steadyAt, roundTrip: now() - askedAt, info };
}

export async function readInfo(client: Redis): Promise<Map<string, string>> {
  const text = await client.info().catch((error: Error) => (isDenied(error) ? '' : Promise.reject(error)));
  return new Map([...text.matchAll(/^(\w+):(.*)/gm)].map(([, name, value]) => [name!, value!]));
}
