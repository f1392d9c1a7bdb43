import { expect } from '@jest/globals';
import { LOSSES } from '../faults/recovery/losses.js';
import { SITES, TAG } from '../faults/recovery/site.js';
import { expectUnder, scenario } from '../faults/rig.js';
import { machineTime } from '../support/clock.js';
import { describeNative } from '../support/describe-native.js';

/** From the start of the boot to the first grant. */
async function timeToLock(rig, site) {
  const began = machineTime();
  const { locks } = await rig.app(site.options());
  expect(await locks.withLock(`${TAG}k`, { wait: 0 }, () => 'entered')).toBe('entered');
  return machineTime() - began;
}

for (const [name, start] of Object.entries(SITES)) {
  describeNative(`on ${name}, an app boots and locks`, () => {
    scenario('within 2 s where there is no roster yet', async (rig) => {
      expectUnder(2000, { first: await timeToLock(rig, await start(rig)) });
    });

    scenario('within 100 ms beside one that is running', async (rig) => {
      const site = await start(rig);
      await rig.app(site.options());
      expectUnder(100, { second: await timeToLock(rig, site) });
    });

    for (const event of ['a planned failover', 'a restart with all data'].filter((one) => one in LOSSES[name])) {
      scenario(`within 100 ms after ${event} that no app saw`, async (rig) => {
        const { site, strike } = await LOSSES[name][event](rig);
        await (await rig.app(site.options())).close();
        await strike();
        expectUnder(100, { next: await timeToLock(rig, site) });
      });
    }
  });
}
