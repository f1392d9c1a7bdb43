import type { Demand, History, Hold, Uptime, Write } from './history.js';

export interface Violation {
  kind: 'overlap' | 'falling token' | 'repeated token' | 'bad resume' | 'cooldown cut short' | 'lost update' | 'stall' | 'outage';
  summary: string;
  /** When it happened, if that is known. */
  at?: number;
  entries: (Hold | Write | Demand | Uptime)[];
}

export function check({ holds, writes, demands, uptimes }: History, stallLimit: number): Violation[] {
  const entered = inOrderOfEntry(holds);
  const byKey = new Map<string, Hold[]>();
  for (const hold of entered) {
    for (const key of Object.keys(hold.tokens)) (byKey.get(key) ?? byKey.set(key, []).get(key)!).push(hold);
  }
  const rules = [overlaps, fallingTokens, repeatedTokens, badResumes, shortCooldowns];
  return [
    ...[...byKey].flatMap(([key, ofKey]) => rules.flatMap((rule) => [...rule(key, ofKey)])),
    ...lostUpdates(writes),
    ...stalls(demands, entered, stallLimit),
    ...outages(uptimes, entered),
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
    const room = inside.some(isExclusive) ? 1 : Math.min(...inside.map(({ limit }) => limit ?? Infinity));
    const taken = inside.reduce((sum, { permits }) => sum + (permits ?? 1), 0);
    if (taken <= room) continue;
    const summary = `${key} had ${inside.length} holders with ${taken} permits at once, with room for ${room}`;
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

/** Among permits a token need not rise, but no two are the same. */
function* repeatedTokens(key: string, holds: Hold[]): Iterable<Violation> {
  const byToken = new Map<number | undefined, Hold>();
  for (const hold of holds.filter(({ limit }) => limit)) {
    const twin = byToken.get(hold.tokens[key]);
    if (twin) yield { kind: 'repeated token', summary: `${key} gave one token twice`, at: hold.from, entries: [twin, hold] };
    byToken.set(hold.tokens[key], hold);
  }
}

/** Whoever resumes a lock comes straight after the holder who handed it over. So a receipt works once, and never revives. */
function* badResumes(key: string, holds: Hold[]): Iterable<Violation> {
  const trusted = holds.filter(({ end }) => end !== 'stale');
  for (const [index, hold] of trusted.entries()) {
    const previous = trusted[index - 1];
    if (!hold.resumes || hold.resumes[key] === previous?.tokens[key]) continue;
    const summary = `${key} was resumed although it had had another holder since its hand-over`;
    yield { kind: 'bad resume', summary, at: hold.from, entries: previous ? [previous, hold] : [hold] };
  }
}

/** Redis counts whole milliseconds, on another clock. */
const ROUNDING = 3;

function* shortCooldowns(key: string, holds: Hold[]): Iterable<Violation> {
  let cooling: Hold | undefined;
  for (const hold of holds) {
    if (hold.end === 'stale') continue;
    if (cooling && hold.from < cooling.until + cooling.cooldown! - ROUNDING) {
      yield { kind: 'cooldown cut short', summary: `${key} was entered while it cooled down`, at: hold.from, entries: [cooling, hold] };
    }
    if (hold.cooldown) cooling = hold;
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
    const unmet = unmetOf(demand, entered, limit);
    if (unmet.length === 0) continue;
    const summary = `no entry within ${limit} ms (${demand.fault}) for ${unmet.join('; ')}`;
    yield { kind: 'stall', summary, at: demand.since, entries: [demand] };
  }
}

/** The workers and jobs that did not meet a demand within `limit`. */
function unmetOf(demand: Demand, entered: Hold[], limit: number): string[] {
  const label = (worker: number, job: string): string => `worker ${worker}, ${job}`;
  const unmet = new Set(demand.workers.flatMap((worker) => demand.jobs.map((job) => label(worker, job))));
  for (let index = firstAfter(demand.since, entered); index < entered.length && unmet.size > 0; index++) {
    const { worker, job, from, end } = entered[index]!;
    if (from - demand.since > limit) break;
    if (end !== 'stale') unmet.delete(label(worker, job));
  }
  return [...unmet];
}

function* outages(uptimes: Uptime[], entered: Hold[]): Iterable<Violation> {
  for (const uptime of uptimes) {
    const { length, job, at } = longestOutage(uptime, entered);
    if (length <= uptime.limit) continue;
    yield { kind: 'outage', summary: `no entry for ${length.toFixed(0)} ms (${uptime.fault}) for ${job}`, at, entries: [uptime] };
  }
}

/** The longest time in which no worker entered a lock of one of the jobs, and when that began. */
export function longestOutage({ from, until, jobs }: Uptime, entered: Hold[]): { length: number; job: string; at: number } {
  const during = entered.slice(firstAfter(from, entered), firstAfter(until, entered));
  let longest = { length: 0, job: '', at: from };
  for (const job of jobs) {
    let at = from;
    for (const time of [...during.filter((hold) => hold.job === job && hold.end !== 'stale').map((hold) => hold.from), until]) {
      if (time - at > longest.length) longest = { length: time - at, job, at };
      at = time;
    }
  }
  return longest;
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
