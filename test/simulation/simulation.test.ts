import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';

/** In a process of its own, because Jest's sandbox would make it several times slower. */
function simulate(...args: string[]) {
  const { stdout, stderr, status } = spawnSync(process.execPath, ['build/test/simulation/main.js', ...args], { encoding: 'utf8' });
  return { lines: (stdout + stderr).trim().split('\n'), status };
}

test('no seed finds two holders, or a pause beyond the bound', () => {
  expect(simulate('160')).toEqual({ lines: [expect.stringMatching(/^160 seeds, .* \d{4,} grants, .* 0 failures/)], status: 0 });
});

test('a seed gives the same history each time', () => {
  const history = () => simulate('4', '--from', '40', '--trace').lines.slice(0, -1);
  const first = history();
  expect(first.length).toBeGreaterThan(100);
  expect(history()).toEqual(first);
});
