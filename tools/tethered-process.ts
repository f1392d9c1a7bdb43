import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';

// The shell forks a watcher and then becomes the program, so the child's pid is the program's own. The watcher reads a
// pipe from this process: a line means that the program has ended, and the end of the pipe means that this process has.
const TETHER = `
(read -r _ <&3 || { kill -9 $$; [ -z "$0" ] || rm -rf "$0"; }) >/dev/null 2>&1 4>&- &
exec "$@" 3<&-`;

export interface TetherOptions {
  env?: NodeJS.ProcessEnv;
  /** Removed if this process ends while the child runs. */
  tempDir?: string;
  /** Opens a message channel to a Node child. */
  ipc?: boolean;
}

/**
 * Starts a program that cannot outlive this process, even if this one is killed or the child is frozen.
 * It has its own process group, so Ctrl-C leaves it running while this process shuts down in order.
 */
export function spawnTethered(command: string, args: string[], options: TetherOptions = {}): ChildProcess {
  const child = spawn('/bin/sh', ['-c', TETHER, options.tempDir ?? '', command, ...args], {
    env: options.env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', 'pipe', options.ipc ? 'ipc' : 'ignore'],
  });
  const tether = child.stdio[3] as Socket;
  tether.unref();
  // The child's 'close' event waits for this pipe too, so the pipe must keep this process alive until then.
  child.once('exit', () => tether.ref().end('\n'));
  return child;
}

/** Kills a child, frozen or not, and resolves once it is gone. */
export async function killProcess(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.ref();
  await new Promise((resolve) => child.once('exit', resolve).kill('SIGKILL'));
}
