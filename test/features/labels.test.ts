import { hostname } from 'node:os';
import { inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { Controller, Get, UseGuards } from '@nestjs/common';
import { Locked, LockService } from 'nestjs-redis-lock';
import { BUSY, LockingGuard } from '../nest/fixtures/busy.js';
import { boot, server } from '../nest/fixtures/harness.js';
import { listen, PLATFORMS } from '../nest/fixtures/http.js';

const LABEL = 'ann@example.com %s\r\nERROR made up \u001B[2J\u009B\u0085\u2028\u2029';
/** What a terminal or a log viewer acts on, apart from the line breaks that a stack has anyway. */
const CONTROLS = /[^\P{Cc}\n]|[\u2028\u2029]|^ERROR/mu;

@Controller()
class Routes {
  constructor(readonly locks: LockService) {}

  @Get('decorated')
  @Locked({ key: 'secret', wait: 0 })
  async decorated() {
    return server.admin.get('lock:secret');
  }

  @Get('called')
  called() {
    return this.locks.withLock('secret', { wait: 0 }, () => server.admin.get('lock:secret'));
  }

  @Get('guarded')
  @UseGuards(LockingGuard)
  guarded() {}
}

const bootLocks = async (): Promise<LockService> => (await boot()).get(LockService);

test.each(PLATFORMS)('neither a label nor its holder reaches a response on %s', async (platform) => {
  const [{ get }, other] = await Promise.all([listen({ controllers: [Routes] }, {}, platform), bootLocks()]);
  const expectNothingShown = async (): Promise<void> => {
    for (const path of ['/decorated', '/called', '/guarded']) {
      const { body, headers } = await get(path);
      expect(body).toEqual({ statusCode: 409, ...BUSY });
      expect(JSON.stringify([...headers])).not.toContain('example.com');
    }
  };
  const lock = await other.acquire('secret', { label: LABEL, cooldown: '1m' });
  await expectNothingShown();
  await lock.release();
  await expectNothingShown();
  await other.forceRelease('secret');
});

test('a label and a key stay text in a logged error', async () => {
  const [locks, other] = await Promise.all([bootLocks(), bootLocks()]);
  await using _held = await other.acquire(LABEL, { label: LABEL });
  const error = await locks.acquire(LABEL, { wait: 0 }).catch((reason) => reason);

  expect(error.holder).toEqual({ host: hostname(), pid: process.pid, label: LABEL });
  expect(error.message).toContain('ann@example.com %s');
  for (const logged of [error.message, error.stack]) expect(logged).not.toMatch(CONTROLS);
  expect(inspect(error)).not.toMatch(/^ERROR/m);
});

test('the default label is all that @Locked adds to a record', async () => {
  const { get } = await listen({ controllers: [Routes] });
  const record = async (path: string): Promise<string> => (await get(path)).text.replace(/\d{13,}|#\d+/g, '');

  const plain = await record('/called');
  expect(plain).not.toContain(';');
  expect(await record('/decorated')).toBe(`${plain};l=Routes.decorated`);
});
