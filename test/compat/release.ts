import { execFile, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe } from '@jest/globals';
import type { ModuleOptions } from '../support/app.js';
import { Child } from '../support/child.js';
import { describeNative } from '../support/describe-native.js';
import type { Worker } from '../support/worker.js';

/** The last release, whose instances run beside ours during a rolling deploy. */
const RELEASE = '74e2f7b';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));
const BUILT = join(ROOT, 'build', RELEASE);

const run = (program: string, ...args: string[]): Promise<unknown> => promisify(execFile)(program, args, { cwd: ROOT });

const isInHistory = spawnSync('git', ['cat-file', '-e', RELEASE], { cwd: ROOT }).status === 0;

/** A copy with no history cannot build the release, and skips these tests. CI has to run them. */
export const describeWithRelease = isInHistory || process.env.CI === 'true' ? describeNative : describe.skip;

/** Compiles the release from git's history, unless build/ has it. */
export async function buildRelease(): Promise<void> {
  if (existsSync(BUILT)) return;
  const draft = `${BUILT}-${process.pid}`;
  const archive = join(draft, 'source.tar');
  await mkdir(draft, { recursive: true });
  try {
    await run('git', 'archive', '--output', archive, RELEASE, 'lib', 'package.json', 'tsconfig.json').catch((cause: unknown) => {
      const cure = 'Run them in a git clone with its history: in a shallow one, run `git fetch --unshallow` first';
      throw new Error(`These tests build release ${RELEASE}, but git cannot find that commit. ${cure}`, { cause });
    });
    await run('tar', '-xf', archive, '-C', draft);
    await run(process.execPath, 'node_modules/@typescript/native/bin/tsc', '--noCheck', '-p', join(draft, 'lib/tsconfig.esm.json'));
    // Below the release's package.json, the worker's import of the package leads to the release.
    await cp(join(ROOT, 'build/test/support'), join(draft, 'support'), { recursive: true });
    await rename(draft, BUILT);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** An app of the release, in a process of its own. */
export async function startOldWorker(options: ModuleOptions): Promise<Worker> {
  const worker: Worker = new Child(`../${RELEASE}/support/worker-main.js`);
  await worker.call('boot', options).catch((error: unknown) => worker.kill().then(() => Promise.reject(error)));
  return worker;
}
