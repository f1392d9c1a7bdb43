import type { Result } from '../scenarios/scenario.js';
import { times } from './format.js';

const WIDTH = 900;
const ROW = 22;
const TOP = 84;
const PLOT = { left: 440, right: 840 };
const COLOURS = { ahead: '#0969da', behind: '#bc4c00', text: '#1f2328', grid: '#d0d7de' };

const escape = (text: string): string => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

const text = (x: number, y: number, content: string, attributes = ''): string =>
  `<text x="${x}" y="${y}" ${attributes}>${escape(content)}</text>`;

const line = (x: number, top: number, bottom: number, colour: string, width = 1): string =>
  `<path d="M${x} ${top}V${bottom}" stroke="${colour}" stroke-width="${width}"/>`;

/** A bar for each comparison with a peer, on a log scale from 1x. Its own white ground suits light and dark pages. */
export function drawChart(results: readonly Result[]): string {
  const bars = results.flatMap(({ scenario, findings }) =>
    findings.flatMap(({ measure, ratio = NaN, overPeer, target }) =>
      overPeer && Number.isFinite(Math.log(ratio)) ? [{ label: `${scenario.work}: ${measure}`, ratio, target }] : [],
    ),
  );
  const powers = bars.flatMap(({ ratio, target }) => [ratio, target?.ratio ?? 1]).map(Math.log2);
  const low = Math.floor(Math.min(-1, ...powers));
  const high = Math.ceil(Math.max(1, ...powers));
  const x = (ratio: number): number =>
    Math.round(PLOT.left + ((Math.log2(ratio) - low) / (high - low)) * (PLOT.right - PLOT.left));
  const bottom = TOP + bars.length * ROW;

  const grid = Array.from({ length: high - low + 1 }, (_, step) => low + step).flatMap((power) => [
    line(x(2 ** power), TOP - 4, bottom, power === 0 ? COLOURS.text : COLOURS.grid),
    text(x(2 ** power), TOP - 10, power < 0 ? `1/${2 ** -power}` : `${2 ** power}x`, 'text-anchor="middle"'),
  ]);
  const rows = bars.flatMap(({ label, ratio, target }, index) => {
    const y = TOP + index * ROW;
    const [from, to] = [Math.min(x(1), x(ratio)), Math.max(x(1), x(ratio))];
    const colour = ratio >= 1 ? COLOURS.ahead : COLOURS.behind;
    return [
      text(PLOT.left - 12, y + 15, label, 'text-anchor="end"'),
      `<rect x="${from}" y="${y + 4}" width="${Math.max(1, to - from)}" height="${ROW - 8}" fill="${colour}"/>`,
      ...(target?.ratio ? [line(x(target.ratio), y + 1, y + ROW - 1, COLOURS.text, 3)] : []),
      text(WIDTH - 12, y + 15, times(ratio), `text-anchor="end" font-weight="600" fill="${colour}"`),
    ];
  });
  const title = 'How many times better than the best peer';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 16}" role="img" aria-label="${title}"`,
    `  font-family="system-ui, sans-serif" font-size="12" fill="${COLOURS.text}">`,
    '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
    text(16, 28, title, 'font-size="17" font-weight="600"'),
    text(16, 48, 'Blue, to the right: this library wins. Orange, to the left: a peer wins. Black tick: the target.'),
    ...grid,
    ...rows,
    '</svg>\n',
  ].join('\n');
}
