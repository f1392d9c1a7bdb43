import { nameOf } from '../contenders/entries.js';
import type { Standing } from '../harness/standing.js';
import { METRICS } from '../harness/statistics.js';
import type { Finding, Result } from '../scenarios/scenario.js';
import { figure, MEASURES, times } from './format.js';

/** Markdown, padded so that it also reads well in a terminal. */
function table(head: readonly string[], body: readonly (readonly string[])[]): string {
  const rows = [head, ...body].map((row) => row.map((cell) => cell.replace(/\s+/g, ' ').replace(/[|<]/g, '\\$&')));
  const widths = head.map((_, column) => Math.max(3, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: readonly string[]): string =>
    `| ${widths.map((width, column) => (row[column] ?? '').padEnd(width)).join(' | ')} |`;
  return rows.toSpliced(1, 0, widths.map((width) => '-'.repeat(width))).map(line).join('\n');
}

function cellsOf({ measure, ours, against = '', ratio, target }: Finding): string[] {
  const verdict = target ? [target.text, target.met ? 'met' : 'MISSED'] : [];
  return [measure, ours, against, ratio === undefined ? '' : times(ratio), ...verdict];
}

export function findingsTable(results: readonly Result[]): string {
  const rows = results.flatMap(({ scenario, findings, failure }) => {
    const lines = failure ? [['', failure, '', '', '', 'FAILED']] : findings.map(cellsOf);
    return lines.map((cells, index) => [index === 0 ? scenario.work : '', ...cells]);
  });
  return table(['Work', 'Measure', 'Ours', 'Against', 'Better by', 'Target', 'Result'], rows);
}

export function standingsTable(standings: readonly Standing[]): string {
  const rows = standings.map(({ entry, figures, rounds, failure }) => [
    nameOf(entry) + (entry.role === 'floor' ? ' (floor)' : ''),
    ...METRICS.map((metric) => figure(metric, figures)),
    failure ?? (rounds > 0 ? `median of ${rounds}` : 'screening'),
  ]);
  return table(['Contender', ...METRICS.map((metric) => MEASURES[metric]), 'Runs'], rows);
}
