import { describeNative } from '../../support/describe-native.js';
import { scenario } from '../rig.js';
import { expectRecovery, expectRecoveryWithout } from './drills.js';
import { LOSSES } from './losses.js';

// One event for each topology. `npm run test:slow` has them all, each with and without an absent holder.
describeNative('holders keep their locks, and grants resume in time', () => {
  for (const [site, event] of [
    ['a URL', 'a move that leaves the old sockets open'],
    ['Sentinel', 'a planned failover'],
    ['a Cluster', 'FLUSHALL'],
    ['a quorum', 'a restart with old data'],
  ]) {
    scenario(`on ${site}, through ${event}`, (rig) => expectRecovery(rig, LOSSES[site][event]));
  }
});

describeNative('a dead, frozen or cut-off holder', () => {
  scenario('is waited out for its timeout and no longer', (rig) => expectRecoveryWithout(rig, LOSSES['a URL'].FLUSHDB));
});
