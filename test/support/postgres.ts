import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LOOPBACK, reservePort } from '../../tools/port-reservation.js';
import { spawnTethered } from '../../tools/tethered-process.js';

const DEBIAN_VERSIONS = '/usr/lib/postgresql';
const READY = 'database system is ready to accept connections';
// PostgreSQL refuses to run as root. Unlike su, setpriv becomes the program, so signals reach the server itself.
const UNPRIVILEGED =
  process.getuid?.() === 0 ? ['setpriv', '--reuid=postgres', '--regid=postgres', '--clear-groups'] : [];

const run = promisify(execFile);

export interface TestPostgres {
  /** Connects as the superuser, who needs no password, to an empty database. */
  readonly url: string;
  readonly port: number;
  /** Ends the server, whoever is still connected, and removes its data. */
  stop(): Promise<void>;
}

/** Starts a throw-away PostgreSQL from Debian's package. It cannot outlive this process. */
export async function startPostgres(): Promise<TestPostgres> {
  const programs = findPrograms();
  const { port, release } = await reservePort();
  const dir = mkdtempSync(join(tmpdir(), 'nestjs-redis-lock-pg-'));
  const commandLine = (program: string, args: string[]): [string, string[]] => {
    const [command, ...rest] = [...UNPRIVILEGED, join(programs, program), '-D', dir, ...args];
    return [command!, rest];
  };

  if (UNPRIVILEGED.length > 0) await run('chown', ['postgres:', dir]);
  const setup = ['--username=postgres', '--auth=trust', '--no-sync', '--no-locale', '--encoding=UTF8'];
  await run(...commandLine('initdb', setup), { cwd: dir });

  const settings = ['-h', LOOPBACK, '-p', String(port), '-k', '', '-c', 'fsync=off'];
  const server = spawnTethered(...commandLine('postgres', settings), { tempDir: dir });
  const exited = once(server, 'exit');
  const stop = async (): Promise<void> => {
    server.kill('SIGQUIT');
    await exited;
    rmSync(dir, { recursive: true, force: true });
    release();
  };

  let log = '';
  const ready = new Promise<boolean>((resolve) =>
    server.stderr!.on('data', (text: Buffer) => (log += text.toString()).includes(READY) && resolve(true)),
  );
  if (await Promise.race([ready, exited.then(() => false)])) {
    return { url: `postgres://postgres@${LOOPBACK}:${port}/postgres`, port, stop };
  }
  await stop();
  throw new Error(`PostgreSQL did not start on port ${port}:\n${log}`);
}

/** Debian keeps the server's programs off the PATH, in one folder for each version. */
function findPrograms(): string {
  const newest = (existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS) : [])
    .toSorted((a, b) => Number(b) - Number(a))
    .map((version) => join(DEBIAN_VERSIONS, version, 'bin'))
    .find((folder) => existsSync(join(folder, 'initdb')));
  if (!newest) throw new Error(`This test needs a PostgreSQL server in ${DEBIAN_VERSIONS}: apt-get install postgresql`);
  return newest;
}
