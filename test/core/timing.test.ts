import { beforeEach, expect, test } from '@jest/globals';
import { useMemoryApp } from './memory-app.js';

// Rules that the core keeps by its own clock, whatever the store. Those that Redis times are in the contract.

const fixture = useMemoryApp();
let locks, clock, delay;
beforeEach(() => void ({ locks, clock, delay } = fixture));

test('maxHold counts from the grant', async () => {
  await locks.acquire('k', { ttl: 800, renew: false });
  const waiting = locks.acquire('k', { maxHold: 600 });
  await clock.advance(1000);
  const { signal } = await waiting;
  expect(signal.aborted).toBe(false);
  await clock.advance(400);
  expect(signal.reason.message).toContain('maxHold');
});

test('maxHold is forgotten at the release, even when the lease passes on', async () => {
  const first = locks.withLock('k', { maxHold: 600 }, ({ signal }) => signal);
  await using next = await locks.acquire('k');
  await clock.advance(700);
  expect([(await first).aborted, next.signal.aborted]).toEqual([false, false]);
});

test('all the keys of a call share one deadline', async () => {
  const holders = [locks.withLock('x', () => delay(700)), locks.withLock('y', () => delay(1500))];
  // With a wait of its own for each key, the call would get both.
  const attempt = locks.tryAcquire(['x', 'y'], { wait: 1000 });
  await Promise.all([...holders, clock.advance(2000)]);
  expect(await attempt).toBeNull();
});

test('a term that ends or throws is followed by another, until the campaign is stopped', async () => {
  let terms = 0;
  const candidate = locks.lead('k', async () => {
    if (++terms === 2) throw new Error('bad term');
  });
  await clock.advance('10s');
  await candidate.stop();
  const atStop = terms;
  await clock.advance('1m');
  expect(atStop).toBeGreaterThan(2);
  expect(terms).toBe(atStop);
});
