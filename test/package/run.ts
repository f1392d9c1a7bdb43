import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export interface RunOptions {
  readonly cwd: string;
  readonly env?: NodeJS.ProcessEnv;
  /** In ms. Default ten minutes, for an install on a cold cache. */
  readonly timeout?: number;
}

/** Gives a program's stdout. Rejects, with all its output, unless it exits by itself with 0. */
export async function run(
  program: string,
  args: string[],
  { cwd, env, timeout = 600_000 }: RunOptions,
): Promise<string> {
  const options = { cwd, env: { ...process.env, ...env }, timeout, killSignal: 'SIGKILL' } as const;
  try {
    return (await promisify(execFile)(program, args, options)).stdout;
  } catch (error) {
    const { message, stdout, killed } = error as Error & { stdout: string; killed: boolean };
    throw new Error(`${killed ? `Still running after ${timeout} ms. ` : ''}${message}\n${stdout}`);
  }
}
