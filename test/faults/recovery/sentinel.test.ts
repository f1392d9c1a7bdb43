import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { machineTime } from '../../support/clock.js';
import { describeNative } from '../../support/describe-native.js';
import { waitFor } from '../../support/wait-for.js';
import { expectUnder, scenario } from '../rig.js';
import { Duel, startHolder } from './duel.js';
import { sentinelSite, TAG } from './site.js';

/** Longer than a confirmation of the primary lasts, and than the holder's timeout. */
const TIMEOUT = 3000;
const WATCH = TIMEOUT + 500;

const epochOn = async ({ admin }, { prefix }) => JSON.parse(await admin.get(`${prefix}__roster__{0}`)).epoch;

describeNative('under Sentinel', () => {
  scenario('a replica that is scaled in is not missed later, when most Sentinels are down', async (rig) => {
    const holder = startHolder(rig);
    const site = await sentinelSite(rig, { replicas: 2 });
    const { sentinels } = site.topology;
    const duel = await new Duel(rig, 'scaled', holder).boot({ ...site.options(), heartbeatTimeout: TIMEOUT });
    await duel.begin();
    const since = machineTime();
    await site.replicas[0].kill();
    await site.topology.ask('RESET');
    await waitFor(async () => {
      const views = await Promise.all(sentinels.map((sentinel) => sentinel.info('sentinel')));
      return views.every((view) => view.master0.endsWith('slaves=1,sentinels=3'));
    });
    await sleep(WATCH);
    await Promise.all(sentinels.slice(1).map((sentinel) => sentinel.kill()));
    await sleep(WATCH + 1000);
    await duel.expectKept();
    expectUnder(1000, { outage: duel.rival.outage(since) });
  });

  scenario('stale entries that stop grants are named with their cure, and the cure works', async (rig) => {
    const site = await sentinelSite(rig);
    const { locks } = await rig.app(site.options());
    await Promise.all([...site.replicas, ...site.topology.sentinels.slice(1)].map((server) => server.kill()));
    const { message } = await waitFor(() => locks.checkHealth().catch((error) => /1 of the 3/.test(error.message) && error));
    expect(message).toContain('run SENTINEL RESET locks on each Sentinel');
    await expect(locks.tryAcquire('k')).rejects.toThrow('SENTINEL RESET locks');
    await site.topology.ask('RESET');
    expect(await locks.withLock('k', () => 'entered')).toBe('entered');
  });

  scenario('a process that thaws after a failover follows it, and replays nothing', async (rig) => {
    const holder = startHolder(rig);
    const site = await sentinelSite(rig);
    const duel = await new Duel(rig, 'thawed', holder).boot(site.options(), { ...site.options(), heartbeatTimeout: 1000 });
    await duel.begin({});
    holder.freeze();
    const promoted = await site.topology.failover();
    await waitFor(async () => JSON.parse(await promoted.admin.get(`${duel.prefix}__roster__{0}`)).promotion !== '0'.repeat(40));
    await waitFor(() => duel.rival.locks.checkHealth().then(() => true));
    const [epoch, since] = [await epochOn(promoted, duel), machineTime()];
    holder.thaw();
    await holder.call('hold', duel.prefix, `${TAG}k`, {});
    await sleep(1500);
    await duel.rival.stop();
    expect([await promoted.admin.exists(`${duel.prefix}${TAG}k`), await epochOn(promoted, duel)]).toEqual([1, epoch]);
    expectUnder(1000, { outage: duel.rival.outage(since) });
  });
});
