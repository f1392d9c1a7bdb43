import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Polls until `probe` gives a truthy value, and returns it. A probe that throws counts as "not yet". */
export async function waitFor<T>(probe: () => T | Promise<T>, timeout = 15_000): Promise<Truthy<T>> {
  const timedOut = new Error(`Waited ${timeout} ms in vain for ${probe.toString()}`);
  const deadline = performance.now() + timeout;
  for (let pause = 2; ; pause = Math.min(pause * 2, 25)) {
    const isLastTry = performance.now() >= deadline;
    try {
      const value = await probe();
      if (value) return value as Truthy<T>;
    } catch (error) {
      timedOut.cause = error;
    }
    if (isLastTry) throw timedOut;
    await sleep(pause);
  }
}
