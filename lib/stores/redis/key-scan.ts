import { RESERVED } from '../../core/api/lock-key.js';
import { sanitized } from './connection/redis-error.js';
import type { Topology } from './topology/topology.js';

/** Few enough that one step takes Redis well under a millisecond. */
const KEYS_PER_STEP = 500;

/** The SCAN pattern for the keys that begin with this text. */
export function patternFor(start: string): string {
  return `${start.replace(/[\\*?[\]]/g, '\\$&')}*`;
}

/** Walks every primary, and gives the lock keys that begin with `start`, without the prefix. */
export async function* scanKeys(topology: Topology, prefix: string, start: string): AsyncGenerator<string[]> {
  const route = topology.route(prefix);
  if (route instanceof Error) throw route;
  const pattern = patternFor(prefix + start);
  for (const { link } of topology.primaries) {
    const socket = link.client;
    let cursor = '0';
    do {
      // A cursor means nothing to another server.
      if (link.client !== socket) throw new Error('the connection to Redis was lost on the way');
      const [next, found] = await link
        .request((client) => client.scan(cursor, 'MATCH', pattern, 'COUNT', KEYS_PER_STEP))
        .catch((error: Error) => Promise.reject(sanitized(error)));
      cursor = next;
      yield found.map((key) => key.slice(prefix.length)).filter((key) => key !== '' && !key.startsWith(RESERVED));
    } while (cursor !== '0');
  }
}
