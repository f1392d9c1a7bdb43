import { existsSync } from 'node:fs';
import { afterEach, expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { reservePort } from '../../tools/port-reservation.js';
import { startRedis } from '../../tools/redis-launcher.js';
import { Child } from './child.js';
import { describeNative } from './describe-native.js';
import type { LauncherCommands } from './launcher-main.js';
import { startServer } from './server.js';
import { waitFor } from './wait-for.js';

const cleanUps: (() => unknown)[] = [];
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

function startParent() {
  const parent = new Child<LauncherCommands>('support/launcher-main.js');
  cleanUps.push(() => parent.kill());
  return parent;
}

async function server() {
  const started = await startServer();
  cleanUps.push(() => started.stop());
  return started;
}

describeNative('the Redis launcher', () => {
  test('listens on loopback only, saves nothing, and removes its folder', async () => {
    const redis = await server();
    const setting = async (name: string) => ((await redis.admin.config('GET', name)) as string[])[1]!;
    expect(await Promise.all(['bind', 'save', 'appendonly'].map(setting))).toEqual(['127.0.0.1', '', 'no']);
    const dir = await setting('dir');
    expect(existsSync(dir)).toBe(true);
    await redis.stop();
    expect(existsSync(dir)).toBe(false);
  });

  test('restarts empty on the same port, even after a save', async () => {
    const redis = await server();
    await redis.admin.set('key', 'value');
    await redis.admin.save();
    await redis.restart();
    expect(await redis.admin.dbsize()).toBe(0);
  });

  test("fails with the server's own words", async () => {
    const refusal = /Bad directive|Unresolved Configuration/;
    await expect(startRedis({ args: ['--no-such-setting', '1'] })).rejects.toThrow(refusal);
    await expect(startRedis({ port: (await server()).port })).rejects.toThrow(/already in use/);
  });

  test.each([
    ['runs out of work', (parent: Child<LauncherCommands>) => parent.process.disconnect()],
    ['gets Ctrl-C', (parent: Child<LauncherCommands>) => process.kill(-parent.pid, 'SIGINT')],
    ['is killed', (parent: Child<LauncherCommands>) => parent.kill()],
  ])('leaves nothing behind when its parent %s', async (_, end) => {
    const parent = startParent();
    const client = new Redis(await parent.call('launch'), { retryStrategy: () => null, disconnectTimeout: 0 });
    cleanUps.push(() => client.disconnect());
    const [, dir] = (await client.config('GET', 'dir')) as string[];
    expect(existsSync(dir!)).toBe(true);
    await end(parent);
    await waitFor(() => client.status === 'end' && !existsSync(dir!));
  });

  test('gives the install command on a machine with no way to get Redis', async () => {
    const parent = startParent();
    await parent.call('setEnv', 'PATH', '/nonexistent');
    await expect(parent.call('launch')).rejects.toThrow('apt-get install redis-server');
  });

  test('never reserves a port twice', async () => {
    const reservations = await Promise.all(Array.from({ length: 400 }, reservePort));
    reservations.forEach(({ release }) => release());
    expect(new Set(reservations.map(({ port }) => port)).size).toBe(400);
  });
});
