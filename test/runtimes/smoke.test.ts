import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from '@jest/globals';
import { scenario } from '../faults/rig.js';
import { terminateTls } from '../faults/tls.js';

const PROGRAM = 'build/test/runtimes/smoke-main.js';

/**
 * Each maker ships the program in an optional package for the platform. An install script then copies or moves it into
 * the main package, but newer versions of npm skip those scripts, so both places are tried.
 */
function findProgram(name, inPlatformPackage, afterScript) {
  const { optionalDependencies } = JSON.parse(readFileSync(join('node_modules', name, 'package.json'), 'utf8'));
  const places = Object.keys(optionalDependencies).map((platform) => join('node_modules', platform, inPlatformPackage));
  // npm may install the musl build beside the glibc one.
  const isMusl = !process.report.getReport().header.glibcVersionRuntime && process.platform === 'linux';
  const fitting = places.filter((place) => place.includes('musl') === isMusl);
  return [...fitting, join('node_modules', name, afterScript)].find((place) => existsSync(place));
}

const RUNTIMES = [
  // Bun would follow the root tsconfig's paths to the sources.
  ['bun', findProgram('bun', 'bin/bun', 'bin/bun.exe'), ['--no-install', '--tsconfig-override=tools/tsconfig.programs.json']],
  ['deno', findProgram('deno', 'deno', 'deno'), ['run', '--allow-all', '--no-lock', '--node-modules-dir=manual']],
];

async function smoke([runtime, program, flags], server, redis) {
  const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };
  const { stdout } = await promisify(execFile)(program, [...flags, PROGRAM, JSON.stringify(redis)], { env, timeout: 25_000 });

  expect(JSON.parse(stdout)).toEqual({
    runtime,
    entry: expect.stringMatching(/dist\/esm\/index\.js$/),
    count: 20,
    order: ['awaited', 'parent', 'detached'],
    bystanders: ['outside', 'outside'],
    handles: [true, true],
    busy: 'LOCK_BUSY',
    renewed: true,
  });
  expect(await server.admin.exists('lock:counter', 'lock:order', 'lock:handle', 'lock:job', 'lock:busy')).toBe(0);
}

for (const runtime of RUNTIMES) {
  scenario(`@Locked, withLock, and acquire with run work on ${runtime[0]}`, async (rig) => {
    const server = await rig.server();
    await smoke(runtime, server, server.url);
  });

  scenario(`they work through TLS on ${runtime[0]}`, async (rig) => {
    const server = await rig.server();
    const { ca, ports } = await terminateTls(rig, [server]);
    await smoke(runtime, server, { host: server.host, port: ports.get(server), tls: { ca } });
  });
}
