// Builds the library into dist/ and, unless called with "library", the sample app and test programs into build/.
// Plain JavaScript, because it runs before anything is installed.
import { execSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** @type {(command: string) => void} */
const run = (command) => void execSync(command, { stdio: ['ignore', process.stderr, 'inherit'] });

/** @type {(project: string, outDir: string) => void} */
const compile = (project, outDir) => {
  rmSync(outDir, { recursive: true, force: true });
  run(`node node_modules/@typescript/native/bin/tsc --noCheck -p ${project}`);
};

// Progress goes to stderr, because `npm pack --json` runs this script and owns stdout.
if (!existsSync('node_modules/@typescript/native')) {
  console.error('Installing the dependencies, which happens only once…');
  run('npm ci --include=dev --ignore-scripts --no-audit --no-fund');
}

console.error('Compiling…');
compile('lib/tsconfig.esm.json', 'dist/esm');
compile('lib/tsconfig.cjs.json', 'dist/cjs');
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
if (process.argv[2] !== 'library') compile('tools/tsconfig.programs.json', 'build');
