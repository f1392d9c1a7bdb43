import { createHook } from 'node:async_hooks';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import { startApp } from '../support/app.js';
import { waitFor } from '../support/wait-for.js';
import { LockModel } from './lock-model.js';

const KEYS = ['x', 'y', 'z'];
const sometimes = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const moment = fc.oneof(fc.constant(0), fc.nat(120));

const { call } = fc.letrec((tie) => ({
  call: fc.record({
    keys: fc.shuffledSubarray(KEYS, { minLength: 1, maxLength: 2 }),
    options: fc.record({
      mode: fc.constantFrom('write', 'write', 'read'),
      wait: fc.constantFrom(0, 10, 60, 200),
      ttl: fc.constantFrom(100, 60_000),
      renew: fc.constantFrom(true, true, false),
      minHold: sometimes(fc.constant(15)),
      maxHold: sometimes(fc.constant(100)),
    }),
    abortAfter: sometimes(moment),
    stay: fc.constantFrom(0, 0, 1, 10, 110),
    throws: fc.boolean(),
    awaitsNested: fc.boolean(),
    nested: fc.oneof({ maxDepth: 2 }, fc.constant([]), fc.array(tie('call'), { maxLength: 2 })),
  }),
}));

const scenario = fc.record({
  calls: fc.array(fc.record({ at: moment, app: fc.nat(1), call }), { maxLength: 8 }),
  losses: fc.array(fc.record({ at: moment, key: fc.constantFrom(...KEYS) }), { maxLength: 2 }),
});

const delay = async (milliseconds) => milliseconds && sleep(milliseconds);

/** Makes one call and those nested in it, and tells the model of each entry and each outcome. */
async function play(locks, model, { keys, options, abortAfter, stay, throws, awaitsNested, nested }, parent?) {
  const controller = new AbortController();
  if (abortAfter !== undefined) void delay(abortAfter).then(() => controller.abort());
  const own = new Error('own');
  const visit = model.ask(keys, options.mode, parent);
  let children;
  const work = async (lock) => {
    model.enter(visit, lock);
    children = Promise.all(nested.map((child) => play(locks, model, child, visit)));
    await delay(stay);
    if (awaitsNested) await children;
    model.leave(visit);
    if (throws) throw own;
  };
  const nameOf = (error) => (error === own ? 'threw' : error === controller.signal.reason ? 'aborted' : error.code);
  const outcome = await locks
    .withLock(keys, { ...options, signal: controller.signal }, work)
    .then(() => 'done', nameOf);
  model.settle(visit, outcome, throws);
  await children;
}

/** The timers made from now on that have neither fired nor been cleared, whether or not they keep the process alive. */
function trackTimers() {
  const live = new Set();
  const hook = createHook({ init: (id, type) => type === 'Timeout' && live.add(id), destroy: (id) => live.delete(id) });
  hook.enable();
  return { count: () => setImmediate().then(() => live.size), [Symbol.dispose]: () => hook.disable() };
}

test('random acquires, nesting, aborts, timeouts and losses keep to the model and leave nothing behind', async () => {
  using timers = trackTimers();
  const [outcomes, everyApp] = [new Set(), []];
  // The scenarios run on the real clock, so many run side by side, each seed on a store of its own.
  const checkSeed = async (seed) => {
    const store = new InMemoryLockStore();
    const apps = await Promise.all([1, 2].map(() => startApp({ store, shutdownTimeout: '1h' })));
    everyApp.push(...apps);
    const property = fc.asyncProperty(scenario, async ({ calls, losses }) => {
      const model = new LockModel();
      await Promise.all([
        ...calls.map(({ at, app, call }) => delay(at).then(() => play(apps[app].locks, model, call))),
        ...losses.map(({ at, key }) => sleep(at).then(() => store.simulateLoss(key))),
      ]);
      expect(model.violations).toEqual([]);
      for (const outcome of model.outcomes) outcomes.add(outcome);
      for (const key of KEYS) {
        expect((await apps[0].locks.inspect(key)).waiting).toBe(0);
        // Only a minHold may keep a key now, and only for a moment.
        await waitFor(async () => (await apps[0].locks.inspect(key)).holders.length === 0, 1000);
      }
    });
    await fc.assert(property, { seed, numRuns: 12, interruptAfterTimeLimit: 40_000, markInterruptAsFailure: true });
  };
  await Promise.all(Array.from({ length: 30 }, (_, seed) => checkSeed(seed)));

  expect(outcomes).toEqual(new Set(['done', 'threw', 'aborted', 'LOCK_BUSY', 'LOCK_LOST', 'LOCK_USAGE']));
  await waitFor(async () => (await timers.count()) === 0, 5000);
  // An app that still knew of a holder or a waiter would take an hour to close.
  await Promise.all(everyApp.map((app) => app.close()));
}, 60_000);

test('the model objects to two writers at once, and to a token that falls', () => {
  const model = new LockModel();
  for (const token of [2, 1]) {
    model.enter(model.ask(['x'], 'write'), { tokenOf: () => token, signal: new AbortController().signal });
  }
  expect(model.violations).toEqual([expect.stringContaining('overlap'), expect.stringContaining('token')]);
});
