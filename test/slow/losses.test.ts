import { expectRecovery, expectRecoveryWithout } from '../faults/recovery/drills.js';
import { LOSSES } from '../faults/recovery/losses.js';
import { scenario } from '../faults/rig.js';
import { describeNative } from '../support/describe-native.js';

for (const [site, losses] of Object.entries(LOSSES)) {
  describeNative(`on ${site}`, () => {
    for (const [event, stage] of Object.entries(losses)) {
      scenario(`holders keep their locks through ${event}`, (rig) => expectRecovery(rig, stage));
      scenario(`${event} waits out an absent holder`, (rig) => expectRecoveryWithout(rig, stage));
    }
  });
}
