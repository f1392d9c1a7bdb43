import { isInUse, type HolderState, type KeyState, type ListedKey } from '../../core/store/lock-store.js';
import { STRAGGLER_TIME } from '../../core/store/timing.js';
import type { RedisConnection } from '../redis/redis-connection.js';
import { majorityOf } from '../roster/majority.js';
import { fromMajority } from './tally.js';

/** A key as a majority sees it. A holder is whoever could have a majority, were every silent node on its side. */
export async function inspectOnAll(nodes: readonly RedisConnection[], key: string, revoke: readonly string[]): Promise<KeyState> {
  const states = await fromMajority(nodes.map((node) => node.inspect(key, revoke)), STRAGGLER_TIME);
  const needed = majorityOf(nodes.length) - (nodes.length - states.length);
  const sightings = new Map<string, HolderState[]>();
  for (const holder of states.flatMap(({ holders }) => holders)) {
    sightings.set(holder.name, [...(sightings.get(holder.name) ?? []), holder]);
  }
  const holders = [...sightings.values()].flatMap((seen) =>
    seen.toSorted((a, b) => b.token - a.token).slice(0, seen.length >= needed ? 1 : 0),
  );
  const waiters = states.flatMap((state) => state.waiters).filter((name) => !holders.some((one) => one.name === name));
  return { holders, waiters, foreign: states.filter(({ foreign }) => foreign).length >= needed };
}

/**
 * Walks a majority of the nodes, one of which has any lock that is held. A key is given by the first of them that has
 * it, so that nothing has to be remembered.
 */
export async function* listOnAll(nodes: readonly RedisConnection[], start: string): AsyncGenerator<ListedKey[]> {
  const usable = await fromMajority(nodes.map((node) => node.inspect(start, []).then(() => node)), 0);
  const walked = usable.slice(0, nodes.length - majorityOf(nodes.length) + 1);
  for (const [index, node] of walked.entries()) {
    const listed = async (key: string): Promise<ListedKey[]> => {
      const earlier = await Promise.all(walked.slice(0, index).map((other) => other.inspect(key, [])));
      const state = earlier.some(isInUse) ? undefined : await inspectOnAll(nodes, key, []);
      return state && isInUse(state) ? [{ key, ...state }] : [];
    };
    for await (const keys of node.keys(start)) yield (await Promise.all(keys.map(listed))).flat();
  }
}
