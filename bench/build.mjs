// Installs the peers if they are missing and compiles this package into build/. The root package is built first.
import { execSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('.', import.meta.url)));

/** @type {(command: string) => void} */
const run = (command) => void execSync(command, { stdio: ['ignore', process.stderr, 'inherit'] });

if (!existsSync('../build')) run('node ../tools/build.mjs');
if (!existsSync('node_modules')) run('npm ci --ignore-scripts');
rmSync('build', { recursive: true, force: true });
// Without --noResolve, the root's sources that lend their types would be compiled here too.
run('node ../node_modules/@typescript/native/bin/tsc --noCheck --noResolve --rootDir . --outDir build');
