import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import type { LockError, LockHandle, LockService } from 'nestjs-redis-lock';
import type { TestServer } from '../support/server.js';
import { waitFor } from '../support/wait-for.js';

/** Two thirds of the interval at which a waiter polls. */
const BEFORE_FIRST_POLL = 100;

export const queued = (locks: LockService, key: string, instances = 1): Promise<unknown> =>
  waitFor(async () => (await locks.inspect(key)).waiting === instances);

/** How often the servers have run a command, also from inside scripts. */
export async function callsOf(command: RegExp, ...servers: TestServer[]): Promise<number> {
  const stats = (await Promise.all(servers.map((server) => server.info('commandstats')))).flatMap(Object.entries);
  const matching = stats.filter(([name]) => command.test(name.replace('cmdstat_', '')));
  return matching.reduce((sum, [, line]) => sum + Number(/calls=(\d+)/.exec(line)![1]), 0);
}

/**
 * Has `rival` wait for the key that `lock` holds, and releases the lock after `patience` ms unless the rival has
 * entered by then. Either way the two must not overlap untold, and the token must rise.
 */
export async function expectExclusive(
  lock: LockHandle,
  rival: LockService,
  key: string,
  patience: number,
): Promise<void> {
  const { signal } = lock;
  let released = false;
  const entry = rival.withLock(key, { wait: '40s' }, async ({ token }) => ({
    alone: released || signal.aborted,
    tokenRose: token > lock.token,
  }));
  await Promise.race([entry, sleep(patience, undefined, { ref: false })]);
  released = true;
  await lock.release();
  expect(await entry).toEqual({ alone: true, tokenRose: true });
}

/** One attempt by `rival` must not get the key that `lock` holds, unless the holder has been told. */
export async function expectKeptOut(lock: LockHandle, rival: LockService, key: string): Promise<void> {
  const attempt = rival.withLock(key, { wait: 0 }, async () => (lock.signal.aborted ? 'told' : 'overlap'));
  expect(await attempt.catch(({ code }: LockError) => code)).toMatch(/told|LOCK_BUSY|LOCK_UNAVAILABLE/);
}

/**
 * The servers must count a message, and the waiter must act on it: it enters before its first poll is due. Polling
 * alone never manages that, so the hand-over is repeated for as long as a busy machine needs.
 */
export async function expectPush(
  holder: LockService,
  waiter: LockService,
  key: string,
  servers: TestServer[],
): Promise<void> {
  const before = await callsOf(/publish/, ...servers);
  await waitFor(async function entersBeforeFirstPoll() {
    const lock = await holder.acquire(key);
    const start = performance.now();
    const entry = waiter.withLock(key, async () => performance.now() - start);
    await queued(holder, key);
    await sleep(30);
    await lock.release();
    return (await entry) < BEFORE_FIRST_POLL;
  });
  expect(await callsOf(/publish/, ...servers)).toBeGreaterThan(before);
}

/** The keys on these servers, in order, without those of the roster. */
export async function keysOn(...servers: TestServer[]): Promise<string[]> {
  const keys = (await Promise.all(servers.map(({ admin }) => admin.keys('*')))).flat();
  return keys.filter((key) => !key.includes('__roster__') || key.includes(':probe:')).sort();
}

export const emptied = (...servers: TestServer[]): Promise<unknown> =>
  waitFor(async () => (await keysOn(...servers)).length === 0);

/** The commands, keys and channels that the servers' ACLs have refused. */
export async function deniedBy(...servers: TestServer[]): Promise<unknown[]> {
  const logs = (await Promise.all(servers.map(({ admin }) => admin.acl('LOG')))) as string[][][];
  return logs.flat().map((entry) => entry[entry.indexOf('object') + 1]);
}
