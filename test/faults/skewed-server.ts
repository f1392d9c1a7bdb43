import { existsSync, readdirSync } from 'node:fs';
import { describe } from '@jest/globals';
import { reservePort } from '../../tools/port-reservation.js';
import { RedisProcess } from '../../tools/redis-process.js';
import { redisSource } from '../../tools/redis-source.js';
import { describeNative } from '../support/describe-native.js';
import { TestServer } from '../support/server.js';

const LIBFAKETIME = readdirSync('/usr/lib')
  .map((folder) => `/usr/lib/${folder}/faketime/libfaketime.so.1`)
  .find((path) => existsSync(path));

/** Skipped without Debian's libfaketime package. */
export const describeSkewed: typeof describe.skip = LIBFAKETIME ? describeNative : describe.skip;

/** A server whose wall clock is off by `skew`, such as `-10s`. */
export async function startSkewedServer(skew: string, args: string[] = []): Promise<TestServer> {
  const binary = redisSource();
  if (binary === 'docker') throw new Error('This test needs a native Redis binary: put it in describeSkewed()');
  // libc comes next so that its malloc is used: jemalloc reads the clock before libfaketime is ready.
  const faked = { LD_PRELOAD: `${LIBFAKETIME} libc.so.6`, FAKETIME: skew, DONT_FAKE_MONOTONIC: '1' };
  const env = { ...(binary.env ?? process.env), ...faked };
  const server = new RedisProcess({ ...binary, env }, await reservePort(), args);
  await server.start();
  return new TestServer(server, {});
}
