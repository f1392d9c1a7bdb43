import { describe, expect, test } from '@jest/globals';
import { gate } from '../../support/gate.js';
import { waitFor } from '../../support/wait-for.js';
import { DOORS } from '../doors.js';
import { Room } from '../room.js';
import { expectFree, expectHeld, freshKey, queued, type Site } from '../site.js';

const READ = { mode: 'read' } as const;

export function readWrite(site: Site): void {
  describe.each(DOORS)('through %s', (_name, enter) => {
    test.concurrent('readers that queued behind a writer all enter together', async () => {
      const [key, room, finish] = [freshKey(), new Room(), gate()];
      const writer = await site.c.locks.acquire(key);
      const readers = [site.a, site.a, site.b, site.b].map((on) =>
        enter(on, 'read', key, () => room.visit(finish.opened)),
      );
      await queued(site, key, 2);
      expect(room.visits).toBe(0);
      await writer.release();
      await waitFor(() => room.inside === 4);
      await expectHeld(site, key);
      finish.open();
      await Promise.all(readers);
      await expectFree(site, key);
    });

    test.concurrent('in a mixed crowd, a writer is always alone', async () => {
      const [key, readers, writers] = [freshKey(), new Room(), new Room()];
      const visit = async (own: Room, other: Room): Promise<number> => {
        const before = other.inside;
        await own.visit(3);
        return before + other.inside;
      };
      const calls = [site.a, site.b, site.c].flatMap((on) =>
        [...'rwrrwrwr'].map((role) =>
          role === 'r'
            ? enter(on, 'read', key, () => visit(readers, writers))
            : enter(on, 'write', key, () => visit(writers, readers)),
        ),
      );
      expect(new Set(await Promise.all(calls))).toEqual(new Set([0]));
      expect(writers).toMatchObject({ visits: 9, peak: 1 });
    });
  });

  test.concurrent('a writer waits for the last reader, and gets a larger token than all of them', async () => {
    const key = freshKey();
    const [first, last] = [await site.a.locks.acquire(key, READ), await site.b.locks.acquire(key, READ)];
    await first.release();
    await expectHeld(site, key);
    await last.release();
    await using writer = await site.c.locks.acquire(key);
    expect(last.token).toBeGreaterThan(first.token);
    expect(writer.token).toBeGreaterThan(last.token);
  });

  test.concurrent.each(['a', 'c'] as const)(
    'overlapping readers in a and b do not starve a writer in %s',
    async (name) => {
      const [key, room] = [freshKey(), new Room()];
      let written = false;
      const readers = [site.a, site.a, site.b, site.b].map(async ({ locks }, index) => {
        while (!written) await locks.withLock(key, READ, () => room.visit(20 + 7 * index));
      });
      await waitFor(() => room.visits > 8);
      expect(await site[name].locks.withLock(key, async () => room.inside).finally(() => (written = true))).toBe(0);
      await Promise.all(readers);
    },
  );

  test.concurrent('readers held back by a waiting writer enter when it gives up', async () => {
    const [key, controller] = [freshKey(), new AbortController()];
    await using _reader = await site.a.locks.acquire(key, READ);
    const writer = site.b.locks.acquire(key, { signal: controller.signal });
    await queued(site, key);
    const readers = [site.b, site.c].map(({ locks }) => locks.withLock(key, READ, async () => 'entered'));
    controller.abort();
    await expect(writer).rejects.toBe(controller.signal.reason);
    expect(await Promise.all(readers)).toEqual(['entered', 'entered']);
  });

  test.concurrent('a reader re-enters past a waiting writer', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    const reader = await locks.acquire(key, READ);
    const writer = site.b.locks.withLock(key, async () => {});
    await queued(site, key);
    expect(await reader.run(() => locks.withLock(key, { ...READ, wait: 0 }, async ({ token }) => token))).toBe(
      reader.token,
    );
    await reader.release();
    await writer;
  });

  test.concurrent('readers in one instance that try together all get in', async () => {
    const key = freshKey();
    const readers = await Promise.all([1, 2, 3].map(() => site.a.locks.tryAcquire(key, READ)));
    expect(readers).not.toContain(null);
    await Promise.all(readers.map((reader) => reader!.release()));
  });

  test.concurrent('each reader has a lease of its own', async () => {
    const key = freshKey();
    await using lasting = await site.a.locks.acquire(key, READ);
    const brief = await site.a.locks.acquire(key, { ...READ, ttl: 600, renew: false });
    await waitFor(async () => brief.signal.aborted && (await site.b.locks.inspect(key)).holders.length === 1);
    lasting.assertHeld();
    await expectHeld(site, key);
  });
}
