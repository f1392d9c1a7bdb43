import { expect } from '@jest/globals';
import { scenario } from '../faults/rig.js';
import { describeNative } from '../support/describe-native.js';
import { startQuorum } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';

describeNative('a cooldown on a quorum', () => {
  scenario('keeps nothing of a caller that it refuses, not even on a node that has missed the cooldown', async (rig) => {
    const topology = await rig.own(startQuorum());
    const { locks } = await rig.app(topology.options);
    const admins = topology.servers.map(({ admin }) => admin);
    const records = () => Promise.all(admins.map((admin) => admin.get('lock:form')));
    const lock = await locks.acquire('form', { cooldown: '1m' });
    await waitFor(async () => (await lock.extend('10s').then(records)).every(Boolean));
    await lock.release();
    await waitFor(async () => (await records()).every((record) => record!.includes(';c=1')));
    await admins[0].del('lock:form');

    for (let duplicate = 0; duplicate < 20; duplicate++) await expect(locks.acquire('form')).rejects.toThrow(/cooling down/);

    expect(locks['runtime'].connection['placements'].values()).toEqual([]);
    await waitFor(async () => (await records())[0] === null);
  });
});
