import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { LOCK_PEERS } from '../contenders/entries.js';

const BENCH = new URL('../../../', import.meta.url);

function versionOf(name: string, installedIn: string): string {
  const manifest = readFileSync(new URL(`${installedIn}/node_modules/${name}/package.json`, BENCH), 'utf8');
  return `${name} ${(JSON.parse(manifest) as { version: string }).version}`;
}

/** `server` holds the fields of Redis's INFO. */
export function describeEnvironment(args: readonly string[], server: Record<string, string>): string {
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const redis = server.valkey_version ? `Valkey ${server.valkey_version}` : `Redis ${server.redis_version}`;
  const shared = ['ioredis', '@nestjs/core'].map((name) => versionOf(name, '..'));
  const peers = [...LOCK_PEERS, '@anchan828/nest-redlock'].map((name) => versionOf(name, '.'));
  return [
    `- Command: \`${['npm run bench', ...(args.length > 0 ? ['--', ...args] : [])].join(' ')}\``,
    `- Hardware: ${machine}, ${type()}. Redis and all clients share it.`,
    `- Software: ${[`Node ${process.versions.node}`, redis, ...shared].join(', ')}`,
    `- Peers: ${peers.join(', ')}`,
  ].join('\n');
}
