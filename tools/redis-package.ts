import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { RedisBinary } from './redis-process.js';

// The `redis-server` package holds only a link to a binary of this one, which acts on the name that it is called by.
const PACKAGE = 'redis-tools';

/** Debian's or Ubuntu's Redis, unpacked into the user's cache folder on first use. It needs no root. */
export function unpackedRedis(): RedisBinary {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'nestjs-redis-lock');
  const root = join(cache, `redis-${process.arch}`);
  if (!existsSync(root)) unpack(cache, root);
  const libraries = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => /\.so(\.|$)/.test(entry.name))
    .map((entry) => entry.parentPath);
  const env = { ...process.env, LD_LIBRARY_PATH: [...new Set(libraries)].join(':') };
  return { command: join(root, 'redis-server'), env };
}

function unpack(cache: string, root: string): void {
  console.error(`No Redis is installed: unpacking the ${PACKAGE} package into ${root}`);
  mkdirSync(cache, { recursive: true });
  const work = mkdtempSync(join(cache, 'download-'));
  const tree = join(work, 'tree');
  try {
    for (const file of download(work)) execFileSync('dpkg-deb', ['--extract', file, tree]);
    symlinkSync('usr/bin/redis-check-rdb', join(tree, 'redis-server'));
    renameSync(tree, root);
  } catch (error) {
    // The rename is atomic, so a folder that is there now is the complete work of another process.
    if (!existsSync(root)) throw error;
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}

/** Fetches the package and the libraries that this machine lacks. The machine's own lists may be absent or stale. */
function download(work: string): string[] {
  mkdirSync(join(work, 'lists', 'partial'), { recursive: true });
  const settings = [`Dir::State::Lists=${work}/lists`, `Dir::Cache=${work}`, 'Debug::NoLocking=1'];
  const aptGet = (...args: string[]): string =>
    execFileSync('apt-get', [...settings.flatMap((setting) => ['-o', setting]), ...args], {
      cwd: work,
      encoding: 'utf8',
      stdio: 'pipe',
    });
  aptGet('update');
  const plan = aptGet('install', '--simulate', '--reinstall', '--no-install-recommends', PACKAGE);
  aptGet('download', ...(plan.match(/(?<=^Inst )\S+/gm) ?? []));
  return readdirSync(work)
    .filter((name) => name.endsWith('.deb'))
    .map((name) => join(work, name));
}
