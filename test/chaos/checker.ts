import type { Demand, History, Hold, Write } from './history.js';

export interface Violation {
  kind: 'overlap' | 'falling token' | 'lost update' | 'stall';
  summary: string;
  /** When it happened, if that is known. */
  at?: number;
  entries: (Hold | Write | Demand)[];
}

export function check({ holds, writes, demands }: History, stallLimit: number): Violation[] {
  const entered = inOrderOfEntry(holds);
  const byKey = new Map<string, Hold[]>();
  for (const hold of entered) {
    for (const key of Object.keys(hold.tokens)) (byKey.get(key) ?? byKey.set(key, []).get(key)!).push(hold);
  }
  return [
    ...[...byKey].flatMap(([key, ofKey]) => [...overlaps(key, ofKey), ...fallingTokens(key, ofKey)]),
    ...lostUpdates(writes),
    ...stalls(demands, entered, stallLimit),
  ];
}

export function inOrderOfEntry(holds: Hold[]): Hold[] {
  return holds.toSorted((a, b) => a.from - b.from);
}

function isExclusive(hold: Hold): boolean {
  return hold.mode === 'write' && (hold.limit ?? 1) === 1;
}

/** Nobody enters beside holders that exclude it, unless those were told first. */
function* overlaps(key: string, holds: Hold[]): Iterable<Violation> {
  let inside: Hold[] = [];
  for (const hold of holds) {
    if (hold.end === 'stale') continue;
    inside = [...inside.filter((earlier) => earlier.until > hold.from), hold];
    const room = inside.some(isExclusive) ? 1 : (hold.limit ?? Infinity);
    if (inside.length <= room) continue;
    const summary = `${key} had ${inside.length} holders at once, with room for ${room}`;
    yield { kind: 'overlap', summary, at: hold.from, entries: inside };
  }
}

/** A token exceeds that of every earlier holder which it excludes. Holders that share may enter in any order. */
function* fallingTokens(key: string, holds: Hold[]): Iterable<Violation> {
  const tokenOf = (hold?: Hold): number => hold?.tokens[key] ?? -Infinity;
  let highest: Hold | undefined;
  let highestExclusive: Hold | undefined;
  for (const hold of holds) {
    if (hold.end === 'stale') continue;
    const rival = isExclusive(hold) ? highest : highestExclusive;
    if (rival && tokenOf(hold) <= tokenOf(rival)) {
      const summary = `${key} was given token ${tokenOf(hold)} after ${tokenOf(rival)}`;
      yield { kind: 'falling token', summary, at: hold.from, entries: [rival, hold] };
    }
    if (tokenOf(hold) > tokenOf(highest)) highest = hold;
    if (isExclusive(hold) && tokenOf(hold) > tokenOf(highestExclusive)) highestExclusive = hold;
  }
}

function* lostUpdates(writes: Write[]): Iterable<Violation> {
  const latest = new Map<string, Write>();
  for (const write of writes) {
    const previous = latest.get(write.key);
    if (previous && write.value !== previous.value + 1) {
      const summary = `${write.key} was set to ${write.value} when it held ${previous.value}`;
      yield { kind: 'lost update', summary, entries: [previous, write] };
    }
    latest.set(write.key, write);
  }
}

function* stalls(demands: Demand[], entered: Hold[], limit: number): Iterable<Violation> {
  for (const demand of demands) {
    const { unmet } = answerTo(demand, entered, limit);
    if (unmet.length === 0) continue;
    const summary = `no entry within ${limit} ms (${demand.fault}) for ${unmet.join('; ')}`;
    yield { kind: 'stall', summary, at: demand.since, entries: [demand] };
  }
}

/** How long the last worker and job took to meet a demand, and which did not within `limit`. */
export function answerTo(demand: Demand, entered: Hold[], limit: number): { took: number; unmet: string[] } {
  const label = (worker: number, job: string): string => `worker ${worker}, ${job}`;
  const unmet = new Set(demand.workers.flatMap((worker) => demand.jobs.map((job) => label(worker, job))));
  for (let index = firstAfter(demand.since, entered); index < entered.length; index++) {
    const { worker, job, from, end } = entered[index]!;
    if (from - demand.since > limit) break;
    if (end !== 'stale') unmet.delete(label(worker, job));
    if (unmet.size === 0) return { took: from - demand.since, unmet: [] };
  }
  return { took: limit, unmet: [...unmet] };
}

function firstAfter(time: number, entered: Hold[]): number {
  let [low, high] = [0, entered.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (entered[middle]!.from > time) high = middle;
    else low = middle + 1;
  }
  return low;
}
