import { parseArgs } from 'node:util';
import { Product } from './product.js';
import { RULES, type Rule } from './rules.js';
import { range, simulate, Summary } from './run.js';

const USAGE = `npm run test:simulation -- <seeds>     runs that many seeds (default: 1000)
  --from <seed>    the first of them (default: 0)
  --trace          prints every fault, command and reply
  --off <words>    switches off the rule with these words, to find a seed that needs it
  --rules          shows, for each rule, a seed that has two holders without it and passes with it.
                   It tries at most <seeds> for each, and with --off only that rule`;

const REPORT_EVERY = 1000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { from: { type: 'string', default: '0' }, off: { type: 'string' }, trace: { type: 'boolean' }, rules: { type: 'boolean' } },
});
const [count, first] = [Number(positionals[0]?.replaceAll(/[,_]/g, '') ?? 1000), Number(values.from)];
const chosen = RULES.find(({ rule }) => values.off !== undefined && rule.includes(values.off));

if (!Number.isInteger(count) || count < 1 || !Number.isInteger(first) || first < 0 || (values.off !== undefined && !chosen)) {
  console.error(USAGE);
  process.exitCode = 2;
} else if (values.rules) {
  const product = new Product();
  for (const rule of chosen ? [chosen] : RULES) await checkRule(product, rule);
} else {
  const product = new Product(chosen?.off);
  const total = new Summary();
  for (let done = 0; done < count; done += REPORT_EVERY) {
    const seeds = range(first + done, Math.min(REPORT_EVERY, count - done));
    const part = await simulate(product, seeds, chosen?.focus, values.trace ? console.log : undefined);
    for (const { seed, topology, kind, text } of part.failures) console.log(`Seed ${seed} (${topology}) fails on ${kind}: ${text}`);
    report(total.add(part));
  }
}

/** A change to the library can shift a seed's course, so the seeds after it are tried too. */
async function checkRule(product: Product, { rule, seed: from, focus, off }: Rule): Promise<void> {
  const broken = new Product(off);
  for (const seed of range(from, count)) {
    const [failure] = (await simulate(broken, [seed], focus)).failures;
    if (failure?.kind !== 'exclusion' || (await simulate(product, [seed], focus)).failures.length > 0) continue;
    return console.log(`needed: ${rule} (seed ${seed}: ${failure.text})`);
  }
  console.log(`NOT SHOWN: ${rule} (seeds ${from} to ${from + count - 1})`);
  process.exitCode = 1;
}

function report({ seeds, simulatedSeconds, faults, grants, losses, failures }: Summary): void {
  const { user, system } = process.cpuUsage();
  console.log(
    `${seeds} seeds, ${Math.round(simulatedSeconds)} simulated seconds, ${faults} faults, ${grants} grants, ` +
      `${losses} holders told of a loss, ${failures.length} failures, in ${Math.round((user + system) / 1e6)} s of CPU time`,
  );
  if (failures.length > 0) process.exitCode = 1;
}
