import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { type Entry, LIBRARIES, nameOf, PEERS, rivals } from './contenders/entries.js';
import type { Scenario } from './scenarios/scenario.js';

const USAGE = `npm run bench -- [scenario or group ...] [options]

  --only LIST     contenders, separated by commas:
                  ${LIBRARIES.join(', ')};
                  best (the peers that lead the screening); or one setting as the tables name it,
                  such as redis-semaphore:pipelined, which needs no screening
  --rounds N      interleaved rounds (default 5)
  --window MS     length of one measured run (default 600): up to 3 times that under contention,
                  and half in the wide group
  --scale X       multiplies the counts of the scale group (default 1)
  --profile DIR   writes a CPU profile of our first process for each scenario, and lists its hottest functions
  --write         rewrites the tables of docs/performance.md and draws docs/performance.svg
  --help`;

export interface Options {
  readonly scenarios: readonly Scenario[];
  readonly includes: (entry: Entry) => boolean;
  readonly bestOnly: boolean;
  readonly rounds: number;
  readonly window: number;
  readonly scale: number;
  readonly profile: string | undefined;
  readonly write: boolean;
}

export function help(scenarios: readonly Scenario[]): string {
  const lines = scenarios.map(({ name, group, work }) => `  ${name.padEnd(18)}${group.padEnd(10)}${work}`);
  return [USAGE, '', 'Scenarios and their groups:', ...lines].join('\n');
}

function positive(option: string, text: string): number {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw new Error(`--${option} takes a number above 0, not "${text}"`);
  return value;
}

function requireKnown(what: string, names: readonly string[], known: readonly string[]): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`There is no ${what} "${unknown}". See --help.`);
}

/** Returns nothing for `--help`. */
export function parseCommandLine(args: string[], all: readonly Scenario[]): Options | undefined {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      only: { type: 'string', default: LIBRARIES.join() },
      rounds: { type: 'string', default: '5' },
      window: { type: 'string', default: '600' },
      scale: { type: 'string', default: '1' },
      profile: { type: 'string' },
      write: { type: 'boolean', default: false },
      help: { type: 'boolean' },
    },
  });
  if (values.help) return undefined;

  const only = values.only.split(',');
  const settings = [true, false].flatMap((contended) => rivals([...PEERS, 'bare'], contended)).map(nameOf);
  requireKnown('contender', only, [...LIBRARIES, 'best', ...settings]);
  requireKnown('scenario or group', positionals, all.flatMap(({ name, group }) => [name, group]));
  const isNamed = ({ name, group }: Scenario): boolean => positionals.includes(name) || positionals.includes(group);
  const bestOnly = only.includes('best');
  const chosen: readonly string[] = bestOnly ? [...only, ...PEERS] : only;
  return {
    scenarios: positionals.length > 0 ? all.filter(isNamed) : all,
    // Having no lock is the very thing that ours is compared with in some scenarios.
    includes: (entry) =>
      chosen.includes(entry.library) ||
      chosen.includes(nameOf(entry)) ||
      (entry.library === 'no-lock' && entry.role === 'rival'),
    bestOnly,
    rounds: Math.ceil(positive('rounds', values.rounds)),
    window: positive('window', values.window),
    scale: positive('scale', values.scale),
    // npm runs this in bench/, not where the path was typed.
    profile: values.profile && resolve(process.env.INIT_CWD ?? '.', values.profile),
    write: values.write,
  };
}
