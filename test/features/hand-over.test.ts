import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { LockLostError } from 'nestjs-redis-lock';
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

  scenario('is given up if its grant arrives after shutdownTimeout, so that the app can close', async (rig) => {
    const server = await rig.server();
    const proxy = await rig.proxy(server);
    const [giver, taker] = await Promise.all([rig.app({ redis: server.url }), rig.app({ redis: proxy.url })]);
    const receipt = await (await giver.locks.acquire('seat')).handOver('1m');
    const other = await taker.locks.acquire('other');

    proxy.holdReplies();
    const resuming = taker.locks.resume(receipt, { ttl: '1m' });
    await waitFor(async () => (await server.admin.get('lock:seat'))!.includes(';u='));
    const closing = taker.close();
    await waitFor(() => other.signal.aborted);
    proxy.heal();

    await expect(resuming.then((lock) => lock.release())).rejects.toThrow('the app closed');
    await closing;
    expect(await server.admin.exists('lock:seat')).toBe(0);
  });
});

describeNative('a hand-over of several keys', () => {
  scenario('that fails on one of them frees the others, since nobody has a receipt', async (rig) => {
    const server = await rig.server();
    const { locks } = await rig.app({ redis: server.url });
    const lock = await locks.acquire(['a', 'b', 'c'], { ttl: '1m' });
    await server.admin.del('lock:b');

    await expect(lock.handOver('1h')).rejects.toBeInstanceOf(LockLostError);
    expect(await server.admin.exists('lock:a', 'lock:b', 'lock:c')).toBe(0);
  });
});
