import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { Child } from './child.js';
import type { LauncherCommands } from './launcher-main.js';

const INSTALLED_PACKAGES = '/var/lib/dpkg/status';
const describeDebian = fs.existsSync(INSTALLED_PACKAGES) ? describe : describe.skip;

describeDebian('the Redis launcher on Debian or Ubuntu, with no Redis and no Docker', () => {
  const parents: Child<LauncherCommands>[] = [];
  let home: string;
  const cache = () => join(home, 'nestjs-redis-lock');

  beforeEach(() => {
    home = fs.mkdtempSync(join(tmpdir(), 'launcher-package-'));
    fs.mkdirSync(join(home, 'bin'));
    for (const name of fs.readdirSync('/usr/bin')) {
      if (!/^(redis|valkey|docker)/.test(name)) fs.symlinkSync(join('/usr/bin', name), join(home, 'bin', name));
    }
    // apt is told that Redis and its allocator are missing, so the launcher has a library to fetch as well.
    const packages = fs.readFileSync(INSTALLED_PACKAGES, 'utf8').split('\n\n');
    const kept = packages.filter((entry) => !/^Package: (redis|valkey|libjemalloc)/.test(entry));
    fs.writeFileSync(join(home, 'status'), kept.join('\n\n'));
  });

  afterEach(async () => {
    await Promise.all(parents.splice(0).map((parent) => parent.kill()));
    fs.rmSync(home, { recursive: true });
  });

  async function startParent({ sources }) {
    const noSources = 'Dir::Etc::SourceList "/dev/null"; Dir::Etc::SourceParts "/dev/null";';
    fs.writeFileSync(join(home, 'apt.conf'), `Dir::State::status "${home}/status";\n${sources ? '' : noSources}\n`);
    const parent = new Child<LauncherCommands>('support/launcher-main.js');
    parents.push(parent);
    const env = { PATH: join(home, 'bin'), XDG_CACHE_HOME: home, APT_CONFIG: join(home, 'apt.conf') };
    for (const [name, value] of Object.entries(env)) await parent.call('setEnv', name, value);
    return parent;
  }

  /** The files that the server at `url` has loaded. */
  async function loadedFiles(url) {
    const client = new Redis(url, { disconnectTimeout: 0 });
    const info = await client.info('server').finally(() => client.disconnect());
    return fs.readFileSync(`/proc/${/process_id:(\d+)/.exec(info)![1]}/maps`, 'utf8').match(/\/\S+$/gm)!;
  }

  // It downloads the real package, from the mirror that this machine's apt is set up with.
  test('runs the package and its libraries from the cache, and fetches them only once', async () => {
    const first = await startParent({ sources: true });
    const unpacked = (await loadedFiles(await first.call('launch'))).filter((file) => file.startsWith(cache()));
    expect(unpacked.join()).toMatch(/bin\/redis-check-rdb.*libjemalloc/);
    expect(first.output).toContain('unpacking the redis-tools package');
    expect(fs.readdirSync(cache())).toEqual([`redis-${process.arch}`]);

    const second = await startParent({ sources: false });
    expect(await loadedFiles(await second.call('launch'))).toContain(unpacked[0]);
    expect(second.output).toBe('');
  }, 120_000);

  test("gives apt's reason and the install command when the package cannot be had, and keeps nothing", async () => {
    const parent = await startParent({ sources: false });
    await expect(parent.call('launch')).rejects.toThrow(/E: .*redis-tools.*apt-get install redis-server/s);
    expect(fs.readdirSync(cache())).toEqual([]);
  });
});
