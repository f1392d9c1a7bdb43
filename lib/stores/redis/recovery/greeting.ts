import type { Redis } from 'ioredis';
import { LockUsageError } from '../../../core/api/errors.js';
import { readInfo, type Info } from '../connection/info.js';
import { isDenied } from '../connection/redis-error.js';
import type { Abilities } from './roster-client.js';

export interface Greeting extends Abilities {
  readonly info: Info;
  /** How many replicas acknowledge, on a server that hides its identity. */
  readonly acks: number;
}

/** Learns what a new connection's server shows of itself, and refuses one that is no primary. */
export async function greet(socket: Redis, clustered: boolean): Promise<Greeting> {
  const info = await readInfo(socket);
  if (info.get('redis_mode') === 'sentinel') {
    throw new LockUsageError('This server is a Sentinel. Use the options `sentinels` and `name`');
  }
  if (info.get('cluster_enabled') === '1' && !clustered) {
    throw new LockUsageError('This address belongs to a Cluster. Use the `cluster` option');
  }
  if (info.get('loading') === '1') throw new Error('Redis is loading its data');
  if (info.get('role') === 'slave') throw new Error('this server is a replica, and locks need the primary');
  const identifies = info.has('run_id') && info.has('master_replid2');
  const acks = identifies ? 0 : await socket.wait(0, 1).catch((error: Error) => (isDenied(error) ? -1 : Promise.reject(error)));
  return { info, identifies, hasWait: acks >= 0, acks: Math.max(acks, 0) };
}

/** What cannot be checked on this server, as one line for the log. */
export function caveatOf({ identifies, hasWait }: Abilities, eviction: string | undefined): string | undefined {
  const hidden = hasWait
    ? 'does not show its identity in INFO, so each grant waits for the replicas, and each reconnection pauses grants'
    : 'does not show its identity in INFO and has no WAIT, so each new connection pauses grants';
  const caveats = [identifies ? undefined : hidden, eviction].filter(Boolean);
  return caveats.length > 0 ? `Redis ${caveats.join('. It ')}` : undefined;
}
