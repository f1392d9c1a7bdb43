import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import { RULES } from './rules.js';

const PATIENCE = 120_000;

/** In a process of its own, because Jest's sandbox would make it several times slower. */
function simulate(...args: string[]) {
  const { stdout, stderr, status } = spawnSync(process.execPath, ['build/test/simulation/main.js', ...args], { encoding: 'utf8' });
  return { lines: (stdout + stderr).trim().split('\n'), status };
}

test('no seed finds two holders, or a pause beyond the bound', () => {
  expect(simulate('100')).toEqual({ lines: [expect.stringMatching(/^100 seeds, .* \d{3,} grants, .* 0 failures/)], status: 0 });
}, PATIENCE);

test('each rule has a seed that fails without it', () => {
  expect(simulate('200', '--needed')).toEqual({ lines: RULES.map(({ rule }) => expect.stringContaining(`needed: ${rule}`)), status: 0 });
}, PATIENCE);

test('a seed gives the same history each time', () => {
  const history = () => simulate('4', '--from', '40', '--trace').lines.slice(0, -1);
  const first = history();
  expect(first.length).toBeGreaterThan(100);
  expect(history()).toEqual(first);
});
