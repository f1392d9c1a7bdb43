import { inOrderOfEntry, longestOutage, type Violation } from './checker.js';
import type { History } from './history.js';

const SHOWN_OF_EACH_KIND = 3;

export function totalsOf({ holds, writes, faults }: History): Record<string, number> {
  const count = (matches: (hold: History['holds'][number]) => unknown): number => holds.filter(matches).length;
  return {
    faults: faults.length,
    acquisitions: holds.length,
    read: count((hold) => hold.mode === 'read'),
    semaphore: count((hold) => hold.limit),
    weighted: count((hold) => (hold.permits ?? 1) > 1),
    resumed: count((hold) => hold.resumes),
    cooldowns: count((hold) => hold.cooldown),
    'several keys': count((hold) => Object.keys(hold.tokens).length > 1),
    'told of loss': count((hold) => hold.end === 'told' || hold.end === 'stale'),
    'fenced writes': writes.length,
  };
}

/** For each kind of fault: how often it was played, and the longest outage under each limit that applied. */
export function faultSummary({ holds, faults, uptimes }: History): Record<string, string> {
  const entered = inOrderOfEntry(holds);
  const rows = [...new Set(faults.map(({ name }) => name))].map((kind) => {
    const ofKind = uptimes.filter(({ fault }) => fault === kind).sort((a, b) => a.limit - b.limit);
    const longest = new Map<number, number>();
    for (const each of ofKind) longest.set(each.limit, Math.max(longest.get(each.limit) ?? 0, longestOutage(each, entered).length));
    const played = faults.filter(({ name }) => name === kind).length;
    return [kind, `${played} (${[...longest.values()].map((ms) => (ms / 1000).toFixed(1)).join(' / ')} s)`];
  });
  return Object.fromEntries(rows);
}

/** The first violations of each kind, with their entries and the faults that came before. */
export function describeViolations(violations: Violation[], { faults }: History): string[] {
  return [...new Set(violations.map(({ kind }) => kind))].flatMap((kind) => {
    const ofKind = violations.filter((violation) => violation.kind === kind).sort((a, b) => (a.at ?? 0) - (b.at ?? 0));
    return ofKind.slice(0, SHOWN_OF_EACH_KIND).map(({ summary, at, entries }, index) => {
      const before = faults.filter(({ from }) => at !== undefined && from <= at).slice(-2);
      const lines = [...before, ...entries].map((entry) => `  ${JSON.stringify(entry)}`);
      return [`${kind} ${index + 1} of ${ofKind.length}: ${summary}`, ...lines].join('\n');
    });
  });
}
