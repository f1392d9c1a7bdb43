import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { startServer } from '../support/server.js';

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

test.each([
  // Bun would follow the root tsconfig's paths to the sources.
  ['bun', findProgram('bun', 'bin/bun', 'bin/bun.exe'), ['--no-install', '--tsconfig-override=tools/tsconfig.programs.json']],
  ['deno', findProgram('deno', 'deno', 'deno'), ['run', '--allow-all', '--no-lock', '--node-modules-dir=manual']],
])('@Locked, withLock, and acquire with run work on %s', async (runtime, program, flags) => {
  const server = await startServer();
  try {
    const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };
    const { stdout } = await promisify(execFile)(program, [...flags, PROGRAM, server.url], { env, timeout: 25_000 });

    expect(JSON.parse(stdout)).toEqual({
      runtime,
      entry: expect.stringMatching(/dist\/esm\/index\.js$/),
      count: 20,
      order: ['awaited', 'parent', 'detached'],
      handles: [true, true],
      busy: 'LOCK_BUSY',
      renewed: true,
    });
    expect(await server.admin.exists('lock:counter', 'lock:order', 'lock:handle', 'lock:job', 'lock:busy')).toBe(0);
  } finally {
    await server.stop();
  }
});
