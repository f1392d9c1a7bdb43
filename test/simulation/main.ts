import { parseArgs } from 'node:util';
import type { Plan } from './plan.js';
import { Product } from './product.js';
import { RULES, type Rule } from './rules.js';
import { range, simulate, Summary } from './run.js';

const USAGE = `npm run test:simulation -- <seeds>     runs that many seeds (default: 1000)
  --from <seed>    the first of them (default: 0)
  --trace          prints every fault, command and reply
  --slack <ms>     allows a pause to be this much longer than required
  --rule <words>   runs the scenario of each rule with these words ("" for all), in place of random ones
  --off            with --rule: switches that rule off
  --needed         shows, for each rule, a seed that has two holders without it and passes with it. It tries <seeds> at most`;

const REPORT_EVERY = 1000;

const flag = { type: 'boolean' } as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { from: { type: 'string', default: '0' }, slack: { type: 'string', default: '0' }, rule: { type: 'string' }, off: flag, trace: flag, needed: flag },
});
const [count, first, slack] = [Number(positionals[0]?.replaceAll(/[,_]/g, '') ?? 1000), Number(values.from), Number(values.slack)];
const chosen = RULES.filter(({ rule }) => rule.includes(values.rule ?? ''));
const library = new Product();

if (!Number.isInteger(count) || count < 1 || !Number.isInteger(first) || first < 0 || !(slack >= 0) || chosen.length === 0 || (values.off && values.rule === undefined)) {
  console.error(USAGE);
  process.exitCode = 2;
} else if (values.needed) {
  for (const rule of chosen) await showNeed(rule);
} else if (values.rule === undefined) {
  await runSeeds(library, { slack }, '');
} else {
  for (const { rule, focus, off } of chosen) await runSeeds(values.off ? new Product(off) : library, { ...focus, slack }, `${rule}: `);
}

async function runSeeds(product: Product, focus: Partial<Plan>, heading: string): Promise<void> {
  const total = new Summary();
  for (let done = 0; done < count; done += REPORT_EVERY) {
    const part = await simulate(product, range(first + done, Math.min(REPORT_EVERY, count - done)), focus, values.trace ? console.log : undefined);
    for (const { seed, topology, kind, text } of part.failures) console.log(`Seed ${seed} (${topology}) fails on ${kind}: ${text}`);
    console.log(heading + describe(total.add(part)));
  }
  if (total.failures.length > 0) process.exitCode = 1;
}

/** A change to the library can shift a seed's course, so the seeds after the rule's own are tried too. */
async function showNeed({ rule, seed: from, focus, off }: Rule): Promise<void> {
  const broken = new Product(off);
  let verdict = `seeds ${from} to ${from + count - 1} pass without it`;
  for (const seed of range(from, count)) {
    const [failure] = (await simulate(broken, [seed], focus)).failures;
    if (failure?.kind !== 'exclusion') continue;
    const [anyway] = (await simulate(library, [seed], focus)).failures;
    if (!anyway) return console.log(`needed: ${rule} (seed ${seed}: ${failure.text})`);
    verdict = `seed ${seed} fails with it too: ${anyway.text}`;
    break;
  }
  console.log(`NOT SHOWN: ${rule} (${verdict})`);
  process.exitCode = 1;
}

function describe({ seeds, simulatedSeconds, faults, grants, losses, failures }: Summary): string {
  const { user, system } = process.cpuUsage();
  return (
    `${seeds} seeds, ${Math.round(simulatedSeconds)} simulated seconds, ${faults} faults, ${grants} grants, ` +
    `${losses} holders told of a loss, ${failures.length} failures, after ${Math.round((user + system) / 1e6)} s of CPU time`
  );
}
