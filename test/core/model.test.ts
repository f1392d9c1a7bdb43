import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { InMemoryLockStore, ManualClock } from 'nestjs-redis-lock/testing';
import { startApp } from '../support/app.js';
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
      reentrant: fc.constantFrom(true, true, false),
      renew: fc.constantFrom(true, true, false),
      minHold: sometimes(fc.constant(15)),
      maxHold: sometimes(fc.constant(100)),
    }),
    abortAfter: sometimes(moment),
    stay: fc.constantFrom(0, 0, 1, 10, 110),
    throws: fc.boolean(),
    awaitAfter: moment,
    awaitsNested: fc.boolean(),
    nested: fc.oneof({ maxDepth: 2 }, fc.constant([]), fc.array(tie('call'), { maxLength: 2 })),
  }),
}));

const scenario = fc.record({
  calls: fc.array(fc.record({ at: moment, app: fc.nat(1), call }), { maxLength: 8 }),
  losses: fc.array(fc.record({ at: moment, key: fc.constantFrom(...KEYS) }), { maxLength: 2 }),
});

/** Makes one call and those nested in it, and tells the model of each entry and each outcome. */
async function play(stage, { keys, options, abortAfter, stay, throws, awaitAfter, awaitsNested, nested }, parent?) {
  const { locks, model, delay } = stage;
  const controller = new AbortController();
  if (abortAfter !== undefined) void delay(abortAfter).then(() => controller.abort());
  const own = new Error('own');
  const visit = model.ask(keys, options.mode, parent);
  let children;
  const work = async (lock) => {
    model.enter(visit, lock);
    children = Promise.all(nested.map((child) => play(stage, child, visit)));
    await delay(stay);
    if (awaitsNested) await children;
    model.leave(visit);
    if (throws) throw own;
  };
  const nameOf = (error) => (error === own ? 'threw' : error === controller.signal.reason ? 'aborted' : error.code);
  const ended = locks.withLock(keys, { ...options, signal: controller.signal }, work).catch(nameOf);
  if (awaitAfter) await delay(awaitAfter);
  visit.mayReenter = options.reentrant;
  model.settle(visit, (await ended) ?? 'done', throws);
  await children;
}

/** Counts the timers that have neither fired nor been cancelled. */
class CountingClock extends ManualClock {
  readonly pending = new Set();

  override setTimeout(fn, ms) {
    const timeout = super.setTimeout(() => (this.pending.delete(timeout), fn()), ms);
    this.pending.add(timeout);
    return { ...timeout, cancel: () => (this.pending.delete(timeout), timeout.cancel()) };
  }
}

test('random acquires, nesting, aborts, timeouts and losses keep to the model and leave nothing behind', async () => {
  const outcomes = new Set();
  const clock = new CountingClock();
  const delay = async (ms) => ms && new Promise((resolve) => clock.setTimeout(resolve, ms));
  const store = new InMemoryLockStore({ clock });
  const apps = await Promise.all([1, 2].map(() => startApp({ store, shutdownTimeout: '1h' })));

  const property = fc.asyncProperty(scenario, async ({ calls, losses }) => {
    const model = new LockModel();
    const played = Promise.all([
      ...calls.map(({ at, app, call }) => delay(at).then(() => play({ ...apps[app], model, delay }, call))),
      ...losses.map(({ at, key }) => delay(at).then(() => store.simulateLoss(key))),
    ]);
    // Far less than the longer ttl, so a lease that was left to run out fails this.
    await clock.advance('5s');
    await played;
    expect(model.violations).toEqual([]);
    for (const outcome of model.outcomes) outcomes.add(outcome);
    for (const key of KEYS) expect(await apps[0].locks.inspect(key)).toMatchObject({ holders: [], waiting: 0 });
    expect(clock.pending.size).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });

  expect(outcomes).toEqual(new Set(['done', 'threw', 'aborted', 'LOCK_BUSY', 'LOCK_LOST', 'LOCK_USAGE']));
  // An app that still knew of a holder or a waiter would never close, since its time stands still.
  await Promise.all(apps.map((app) => app.close()));
}, 60_000);

test('the model objects to two writers at once, and to a token that falls', () => {
  const model = new LockModel();
  for (const token of [2, 1]) {
    model.enter(model.ask(['x'], 'write'), { tokenOf: () => token, signal: new AbortController().signal });
  }
  expect(model.violations).toEqual([expect.stringContaining('overlap'), expect.stringContaining('token')]);
});
