import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { scenario } from '../faults/rig.js';
import { describeNative } from '../support/describe-native.js';
import { startQuorum } from '../support/topology.js';
import { waitFor } from '../support/wait-for.js';

describeNative('a lock that is being resumed', () => {
  scenario('is not given up for a wake-up that arrives before its grant', async (rig) => {
    const topology = await rig.own(startQuorum());
    const { options, proxies } = await rig.proxied(topology);
    const [giver, taker] = await rig.pair(topology.options, options);
    const [{ admin }, ...others] = topology.servers;
    // Every node has to know the hold, and the taker has to be ready on every node.
    await waitFor(async () => (await admin.pubsub('CHANNELS')).length === 3);
    const lock = await giver.acquire('seat');
    await waitFor(() => lock.extend('10s').then(() => admin.exists('lock:seat')));
    await waitFor(() => taker.withLock('other', () => admin.exists('lock:other')));
    const receipt = await lock.handOver('10s');

    for (const server of others) proxies.get(server)!.holdReplies();
    const resuming = taker.resume(receipt);
    const [record, client, id] = await waitFor(async () => /\nh .* (\S+)#(\d+);u=/.exec((await admin.get('lock:seat'))!));
    expect(await admin.publish(`lock:${client}`, `${id} lock:seat`)).toBe(1);
    await sleep(100);

    expect(await admin.get('lock:seat')).toContain(record);
    for (const proxy of proxies.values()) proxy.heal();
    await (await resuming).release();
  });
});
