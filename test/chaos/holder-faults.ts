import type { FaultProxy } from '../support/proxy.js';
import type { Participant } from './participant.js';
import type { Fault, Faults } from './stage.js';
import { TTL } from './workload.js';

interface Impairment {
  begin(victim: Participant): unknown;
  end(victim: Participant): unknown;
}

function onLinks(begin: (link: FaultProxy) => void, end = (link: FaultProxy) => link.heal()): Impairment {
  return { begin: ({ links }) => links.forEach(begin), end: ({ links }) => links.forEach(end) };
}

const IMPAIRMENTS = {
  'kill holder': { begin: ({ child }) => child.kill(), end: (victim) => victim.start() },
  'freeze holder': { begin: ({ child }) => child.freeze(), end: ({ child }) => child.thaw() },
  'refuse holder': onLinks((link) => link.refuse()),
  'black-hole holder': onLinks((link) => link.blackHole()),
  'drop replies': onLinks((link) => link.dropReplies()),
  'pause link': onLinks((link) => link.pause()),
  'deliver requests late': onLinks(
    (link) => link.holdRequests(),
    (link) => {
      link.strandRequests();
      setTimeout(() => link.heal(), TTL / 4);
    },
  ),
} satisfies Record<string, Impairment>;

function impair({ begin, end }: Impairment, meanwhile: Fault): Fault {
  return async (stage) => {
    const victim = await stage.pickHolder();
    victim.isImpaired = true;
    const { child } = victim;
    await begin(victim);
    await meanwhile(stage);
    await end(victim);
    victim.isImpaired = false;
    if (victim.child !== child) stage.noteDeath();
  };
}

/** The victim's leases run out, and the others have to carry on without it. */
const outlastLease: Fault = async (stage) => {
  await stage.dwell(1.5 * TTL, 2.5 * TTL);
  await stage.expectProgress();
};

/** Ends before, at or just after the end of a lease. */
const aboutOneLease: Fault = (stage) => stage.dwell(0.1 * TTL, 1.2 * TTL);

/** The faults of one worker or its links, which are the same on every topology. */
export const HOLDER_FAULTS: Faults = {
  ...Object.fromEntries(Object.entries(IMPAIRMENTS).map(([name, how]) => [name, impair(how, outlastLease)])),
  'brief holder fault': (stage) => impair(stage.draw(IMPAIRMENTS), aboutOneLease)(stage),
  'slow link': impair(
    onLinks((link) => link.delay(TTL / 8)),
    aboutOneLease,
  ),
  'cut all links': async (stage) => {
    for (let cut = 0; cut < 5; cut++) {
      await stage.cutLinks();
      await stage.dwell(20, 300);
    }
  },
};

/** A server fault that one holder cannot see, because it is frozen or cut off for the whole of it. */
export function behindHoldersBack(serverFaults: Faults): Fault {
  return (stage) => {
    const { 'freeze holder': frozen, 'black-hole holder': blackHoled, 'refuse holder': refused } = IMPAIRMENTS;
    const impairment = stage.draw({ frozen, 'black-holed': blackHoled, refused });
    const fault = stage.draw(serverFaults);
    stage.allowForAbsence();
    return impair(impairment, () => fault(stage).then(() => stage.expectProgress()))(stage);
  };
}
