import { deepEqual } from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { run } from './run.js';

const FOR_USERS = /^(package\.json|README\.md|LICENSE|dist\/cjs\/package\.json|dist\/(esm|cjs)\/.+\.(js|d\.ts))$/;

const checkout = { cwd: '.' };

/** Packs the library as it is built now, and gives the tarball's path. */
export async function packTarball(folder: string): Promise<string> {
  const report = await run('npm', ['pack', '--json', '--ignore-scripts', '--pack-destination', folder], checkout);
  const [{ filename, files }] = JSON.parse(report) as [{ filename: string; files: { path: string }[] }];
  const strays = files.map(({ path }) => path).filter((path) => !FOR_USERS.test(path));
  deepEqual(strays, [], `The tarball holds files that users do not need: ${strays.join(', ')}`);
  return join(folder, filename);
}

/** Commits the working tree to a new repository, so that uncommitted changes are tested too. Gives its URL. */
export async function makeRepository(cwd: string): Promise<string> {
  const listed = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], checkout);
  for (const path of listed.split('\0').filter(existsSync)) await cp(path, join(cwd, path));
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'Snapshot']]) await run('git', args, { cwd });
  return `git+${pathToFileURL(cwd).href}`;
}
