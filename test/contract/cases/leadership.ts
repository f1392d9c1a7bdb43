import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { type Leadership, LockLostError, type LockHandle } from 'nestjs-redis-lock';
import { waitFor } from '../../support/wait-for.js';
import { Room } from '../room.js';
import { expectFree, freshKey, queued, type Site } from '../site.js';

export function leadership(site: Site): void {
  /** Leads until told to stop, then takes a moment to wind down. */
  const reign = (room: Room) => (lock: LockHandle) => room.visit(once(lock.signal, 'abort').then(() => sleep(30)));

  test.concurrent('one candidate leads at a time, and stop hands over once the leader has wound down', async () => {
    const [key, room] = [freshKey(), new Room()];
    const candidates = [site.a, site.b, site.c].map(({ locks }) => locks.lead(key, reign(room)));
    for (let term = 1; term <= 3; term++) {
      await waitFor(() => room.visits === term);
      const leaders = candidates.filter(({ isLeader }) => isLeader);
      expect(leaders).toHaveLength(1);
      await leaders[0]!.stop();
      expect(leaders[0]!.isLeader).toBe(false);
    }
    expect(room).toMatchObject({ inside: 0, visits: 3, peak: 1 });
    await expectFree(site, key);
  });

  test.concurrent("a candidate outlasts the module's wait, and one that stops never leads", async () => {
    const [key, room, other] = [freshKey(), new Room(), await site.start({ wait: 0 })];
    const lock = await site.a.locks.acquire(key);
    const quitter = site.b.locks.lead(key, reign(room));
    const stayer = other.locks.lead(key, reign(room));
    await queued(site, key, 2);
    await quitter.stop();
    await lock.release();
    await waitFor(() => stayer.isLeader);
    await stayer.stop();
    expect(room.visits).toBe(1);
  });

  test.concurrent('a deposed leader is told, and campaigns again', async () => {
    const [key, terms] = [freshKey(), [] as LockHandle[]];
    const candidate = site.a.locks.lead(key, { ttl: 1000 }, async (lock) => {
      terms.push(lock);
      await once(lock.signal, 'abort');
    });
    await waitFor(() => terms.length === 1);
    await site.b.locks.forceRelease(key);
    expect(terms[0]!.signal.reason).toBeInstanceOf(LockLostError);
    await waitFor(() => terms.length === 2);
    expect(terms[1]!.token).toBeGreaterThan(terms[0]!.token);
    await candidate.stop();
  });

  test.concurrent('a deposed leader that is slow to wind down no longer counts as leader', async () => {
    const key = freshKey();
    let leaderWhenTold: boolean | undefined;
    const candidate = site.a.locks.lead(key, { ttl: 1000 }, async ({ signal }) => {
      await once(signal, 'abort');
      leaderWhenTold ??= candidate.isLeader;
    });
    await waitFor(() => candidate.isLeader);
    await site.b.locks.forceRelease(key);
    await candidate.stop();
    expect(leaderWhenTold).toBe(false);
  });

  test.concurrent('closing the app ends its term and hands over long before the lease would', async () => {
    const [key, room, other] = [freshKey(), new Room(), await site.start()];
    const first = other.locks.lead(key, { ttl: '5m' }, reign(room));
    await waitFor(() => first.isLeader);
    const second = site.b.locks.lead(key, reign(room));
    await other.close();
    await waitFor(() => second.isLeader);
    await second.stop();
    expect(room).toMatchObject({ visits: 2, peak: 1 });
  });

  test.concurrent('a leader may stop itself, even from inside another lock', async () => {
    const [key, { locks }] = [freshKey(), site.a];
    let stops = 0;
    const candidate: Leadership = locks.lead(key, async () => {
      await locks.withLock(freshKey(), () => sleep(1).then(() => candidate.stop()));
      stops++;
    });
    await waitFor(() => stops);
    await candidate.stop();
    await expectFree(site, key);
    expect(stops).toBe(1);
  });
}
