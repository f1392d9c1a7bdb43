import { execFile, spawnSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe } from '@jest/globals';
import { reservePort } from '../../tools/port-reservation.js';
import { RedisProcess } from '../../tools/redis-process.js';
import { redisSource } from '../../tools/redis-source.js';
import { describeNative } from '../support/describe-native.js';
import { TestServer } from '../support/server.js';

const SOURCE = fileURLToPath(new URL('skewed-clock.c', import.meta.url));
const canPreload = process.platform === 'linux' && spawnSync('cc', ['--version']).status === 0;

/** Skipped except on Linux with a C compiler. */
export const describeSkewed: typeof describe.skip = canPreload ? describeNative : describe.skip;

export interface SkewedServer extends TestServer {
  /** Steps the clock of the running server. */
  setSkew(seconds: number): Promise<void>;
}

/** A server whose wall clock is off by this many seconds. */
export async function startSkewedServer(skew: number, args: string[] = []): Promise<SkewedServer> {
  const binary = redisSource();
  if (binary === 'docker') throw new Error('This test needs a native Redis binary: put it in describeSkewed()');
  const reservation = await reservePort();
  const library = fileURLToPath(new URL(`../../build/skewed-clock-${reservation.port}.so`, import.meta.url));
  const skewFile = `${library}.skew`;
  await writeFile(skewFile, Int32Array.of(skew));
  // The server has the file mapped, so it must not be truncated.
  const setSkew = (seconds: number): Promise<void> => writeFile(skewFile, Int32Array.of(seconds), { flag: 'r+' });
  await promisify(execFile)('cc', ['-shared', '-fPIC', `-DSKEW_FILE=${JSON.stringify(skewFile)}`, '-o', library, SOURCE]);
  const env = { ...(binary.env ?? process.env), LD_PRELOAD: library };
  const server = new RedisProcess({ ...binary, env }, reservation, args);
  await server.start();
  return Object.assign(new TestServer(server, {}), { setSkew });
}
