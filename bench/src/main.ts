import { help, type Options, parseCommandLine } from './command-line.js';
import { now } from './harness/clock.js';
import { type Site, type SiteName, startSite } from './harness/servers.js';
import { writeDocument } from './report/document.js';
import { describeEnvironment } from './report/environment.js';
import { findingsTable, standingsTable } from './report/tables.js';
import { MAIN_GROUP } from './scenarios/main-group.js';
import { SCALE_GROUP } from './scenarios/scale-group.js';
import type { Result } from './scenarios/scenario.js';
import { WIDE_GROUP } from './scenarios/wide-group.js';

const SCENARIOS = [...MAIN_GROUP, ...WIDE_GROUP, ...SCALE_GROUP];
const args = process.argv.slice(2);

const secondsSince = (began: number): string => `${Math.round((now() - began) / 1000)} s`;

async function benchmark(options: Options): Promise<void> {
  const began = now();
  const sites = new Map<SiteName, Site>();
  const results: Result[] = [];
  try {
    for (const scenario of options.scenarios) {
      const scenarioBegan = now();
      console.log(`\n${scenario.name}: ${scenario.work}`);
      const site = sites.get(scenario.site) ?? (await startSite(scenario.site));
      sites.set(scenario.site, site);
      const result = { scenario, ...(await scenario.run(site, options)) };
      results.push(result);
      console.log(result.standings ? standingsTable(result.standings) : findingsTable([result]));
      console.log(`took ${secondsSince(scenarioBegan)}`);
    }
    const [site] = sites.values();
    const environment = describeEnvironment(args, await site!.primary.info('server'));
    console.log(`\n${findingsTable(results)}\n\n${environment}\n- Took ${secondsSince(began)}`);
    if (options.write) await writeDocument(results, environment);
  } finally {
    await Promise.all([...sites.values()].map((site) => site.stop()));
  }
  // A missed target depends on the machine. A hang or a second holder does not.
  if (results.some(({ failure }) => failure)) process.exitCode = 1;
}

function optionsOrExit(): Options | undefined {
  try {
    return parseCommandLine(args, SCENARIOS);
  } catch (error) {
    console.error((error as Error).message);
    process.exit(2);
  }
}

const options = optionsOrExit();
if (options) await benchmark(options);
else console.log(help(SCENARIOS));
