import { readFile, writeFile } from 'node:fs/promises';
import type { Result } from '../scenarios/scenario.js';
import { drawChart } from './chart.js';
import { findingsTable } from './tables.js';

const DOCS = new URL('../../../../docs/', import.meta.url);
const TITLES = { main: 'Main comparisons', wide: 'Other features and loads', scale: 'At scale' };

/** Replaces what stands between `<!-- name -->` and `<!-- /name -->`. */
export function replaceBlock(page: string, name: string, blocks: readonly string[]): string {
  const opening = `<!-- ${name} -->`;
  const from = page.indexOf(opening);
  const to = page.indexOf(`<!-- /${name} -->`, from);
  if (from < 0 || to < 0) throw new Error(`docs/performance.md lacks its pair of ${opening} markers`);
  return [page.slice(0, from + opening.length), ...blocks, page.slice(to)].join('\n\n');
}

export async function writeDocument(results: readonly Result[], environment: string): Promise<void> {
  const findings = Object.entries(TITLES).flatMap(([group, title]) => {
    const ofGroup = results.filter(({ scenario }) => scenario.group === group);
    return ofGroup.length > 0 ? [`### ${title}`, findingsTable(ofGroup)] : [];
  });
  const chart = '![How many times better than the best peer, for each kind of work](performance.svg)';
  const file = new URL('performance.md', DOCS);
  const page = replaceBlock(await readFile(file, 'utf8'), 'results', [chart, environment, ...findings]);
  await writeFile(file, page);
  await writeFile(new URL('performance.svg', DOCS), drawChart(results));
}
