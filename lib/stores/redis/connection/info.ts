import type { Redis } from 'ioredis';
import { isDenied } from './redis-error.js';

/** The fields of INFO: none where it is denied. */
export type Info = ReadonlyMap<string, string>;

const FIELDS = /^(redis_mode|run_id|master_replid2|role|loading|cluster_enabled|connected_slaves|maxmemory(?:_policy)?|evicted_keys):(.*)/gm;

export async function readInfo(client: Redis): Promise<Info> {
  const text = await client.info().catch((error: Error) => (isDenied(error) ? '' : Promise.reject(error)));
  return new Map([...text.matchAll(FIELDS)].map(([, name, value]) => [name!, value!]));
}
