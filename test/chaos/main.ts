import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { gate } from '../support/gate.js';
import { ARENAS, type TopologyName } from './arenas.js';
import { check } from './checker.js';
import { describeViolations, faultSummary, totalsOf } from './report.js';
import { record } from './run.js';

const USAGE = `Usage: npm run test:chaos -- [options]
  --seed <text>         repeats an earlier schedule (default: random)
  --topology <name>     ${Object.keys(ARENAS).join(', ')}; may be repeated (default: all, side by side)
  --fault <kind>        plays only this kind; may be repeated (default: all)
  --faults <n>          at least this many faults in all (default: 200)
  --acquisitions <n>    at least this many acquisitions in all (default: 1000000)
  --workers <n>         processes on each topology (default: 3)
  --rest <ms>           a caller's longest rest between two locks (default: 20)
  --stall-limit <ms>    time without progress that counts as a stall (default: 20000)
  --outage-limit <ms>   the longest pause in grants, beyond an absent worker's timeout (default: 1000)`;

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: String(randomInt(2 ** 32)) },
    topology: { type: 'string', multiple: true, default: Object.keys(ARENAS) },
    fault: { type: 'string', multiple: true },
    faults: { type: 'string', default: '200' },
    acquisitions: { type: 'string', default: '1000000' },
    workers: { type: 'string', default: '3' },
    rest: { type: 'string', default: '20' },
    'stall-limit': { type: 'string', default: '20000' },
    'outage-limit': { type: 'string', default: '1000' },
    help: { type: 'boolean' },
  },
});

function refuse(problem: string): never {
  console.error(`${problem}\n\n${USAGE}`);
  process.exit(2);
}

function integer(name: 'faults' | 'acquisitions' | 'workers' | 'rest' | 'stall-limit' | 'outage-limit', least: number): number {
  const value = Number(values[name]);
  if (Number.isSafeInteger(value) && value >= least) return value;
  return refuse(`--${name} must be a whole number of at least ${least}, but got ${values[name]}`);
}

if (values.help) {
  console.log(USAGE);
  process.exit(0);
}
const topologies = [...new Set(values.topology)].map((name) =>
  Object.hasOwn(ARENAS, name) ? (name as TopologyName) : refuse(`There is no topology ${name}`),
);
const plan = {
  seed: values.seed,
  kinds: values.fault,
  faults: Math.ceil(integer('faults', 1) / topologies.length),
  acquisitions: Math.ceil(integer('acquisitions', 0) / topologies.length),
  workers: integer('workers', 2),
  rest: integer('rest', 0),
  stallLimit: integer('stall-limit', 1),
  outageLimit: integer('outage-limit', 1),
};

const elapsed = (): string => `${process.uptime().toFixed(0).padStart(4)} s`;
console.log(`Seed ${plan.seed}`);

// Reading and checking wait until every run is over, since they would hold up the proxies of the others.
const allStopped = gate();
let running = topologies.length;
function onStopped(): Promise<void> {
  if (--running === 0) allStopped.open();
  return allStopped.opened;
}

const runs = await Promise.all(
  topologies.map(async (topology) => {
    const onFault = (kind: string, acquisitions: number): void =>
      console.log(`${elapsed()}  ${topology.padEnd(8)} ${String(acquisitions).padStart(8)} acquisitions  ${kind}`);
    return { topology, ...(await record({ ...plan, topology, onFault, onStopped })) };
  }),
);

const totals: Record<string, Record<string, number>> = {};
const all: Record<string, number> = {};
const byFault: Record<string, Record<string, string>> = {};
for (const { topology, history, failure } of runs) {
  const violations = check(history, plan.stallLimit);
  for (const text of describeViolations(violations, history)) console.error(`${topology}: ${text}`);
  if (failure) console.error(`${topology}: the run ended early:`, failure);
  if (failure || violations.length > 0) process.exitCode = 1;
  totals[topology] = { ...totalsOf(history), violations: violations.length };
  for (const [name, count] of Object.entries(totals[topology])) all[name] = (all[name] ?? 0) + count;
  const summary = faultSummary(history);
  for (const [kind, cell] of Object.entries(summary)) (byFault[kind] ??= {})[topology] = cell;
}
console.log('Faults played (and the longest pause in grants while Redis served, / where a worker was absent):');
console.table(byFault, topologies);
console.table({ ...totals, all });
console.log(`${process.exitCode ? 'Failed' : 'Passed'} with seed ${plan.seed} in ${elapsed().trim()}`);
