import { spawnSync } from 'node:child_process';
import { unpackedRedis } from './redis-package.js';
import type { RedisBinary } from './redis-process.js';

const ADVICE = `Install Redis, or start Docker, and try again:
  Debian, Ubuntu  sudo apt-get install redis-server
  Fedora          sudo dnf install valkey
  macOS           brew install redis`;

export type RedisSource = RedisBinary | 'docker';

let found: RedisSource | undefined;

/** Where this machine gets Redis: from PATH, else from Docker, else from the distribution's package. */
export function redisSource(): RedisSource {
  return (found ??= find());
}

function find(): RedisSource {
  const command = ['redis-server', 'valkey-server'].find((name) => succeeds(name, '--version'));
  if (command) return { command };
  if (succeeds('docker', 'info')) return 'docker';
  if (!succeeds('apt-get', '--version')) throw new Error(`Found no redis-server or valkey-server on PATH. ${ADVICE}`);
  try {
    return unpackedRedis();
  } catch (cause) {
    const reason = (cause as Error).message.trim();
    throw new Error(`Found no Redis on PATH, and could not unpack the distribution's package: ${reason}\n${ADVICE}`);
  }
}

function succeeds(command: string, argument: string): boolean {
  return spawnSync(command, [argument], { stdio: 'ignore', timeout: 10_000 }).status === 0;
}
