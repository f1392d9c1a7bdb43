import { createHash } from 'node:crypto';
import { expect } from '@jest/globals';
import { LockLostError, LockUsageError } from 'nestjs-redis-lock';
import { scenario } from '../faults/rig.js';
import { describeNative } from '../support/describe-native.js';
import { startPrimary, startQuorum, type Topology } from '../support/topology.js';
import { expectReceiptsLost } from './lost-receipts.js';

const TOPOLOGIES: Record<string, () => Promise<Topology>> = { 'one primary': startPrimary, 'a quorum': startQuorum };

describeNative('a receipt', () => {
  for (const [name, start] of Object.entries(TOPOLOGIES)) {
    scenario(`lets exactly one of three racing processes in, on ${name}`, async (rig) => {
      const { options } = await rig.own(start());
      const [{ locks }, ...racers] = await Promise.all([rig.app(options), rig.worker(options), rig.worker(options), rig.worker(options)]);
      for (let round = 0; round < 30; round++) {
        const lock = await locks.acquire(round % 2 ? ['seat', 'meal'] : 'seat');
        const receipt = await lock.handOver('1m');
        const order = [...racers.slice(round % 3), ...racers.slice(0, round % 3)];
        const outcomes = await Promise.all(order.map((racer) => racer.call('resume', receipt).catch((error) => error.code)));

        expect(outcomes.filter((outcome) => outcome === 'LOCK_LOST')).toHaveLength(2);
        const winner = outcomes.findIndex((outcome) => outcome.token > lock.token);
        expect(await locks.tryAcquire('seat')).toBeNull();
        await order[winner].call('release', outcomes[winner]);
      }
    });

    scenario(`fails after a flush of ${name}`, async (rig) => {
      const { options, servers } = await rig.own(start());
      await expectReceiptsLost(rig, options, { strike: () => Promise.all(servers.map(({ admin }) => admin.flushall())) });
    });
  }

  scenario('does not revive with a snapshot', async (rig) => {
    const server = await rig.server();
    await expectReceiptsLost(rig, { redis: server.url }, { copy: () => server.admin.save(), strike: () => server.restart() });
  });

  scenario('that is cut, altered or rewritten changes nothing in Redis', async (rig) => {
    const server = await rig.server();
    const { locks } = await rig.app({ redis: server.url });
    const receipt = await (await locks.acquire('seat', { limit: 3 })).handOver('1m');
    const neighbour = await locks.acquire('neighbour', { renew: false, ttl: '1m' });
    const records = () => server.admin.mget('lock:seat', 'lock:neighbour');
    const before = await records();

    for (let at = 0; at < receipt.length; at++) {
      const altered = receipt.slice(0, at) + (receipt[at] === 'x' ? 'y' : 'x') + receipt.slice(at + 1);
      for (const bad of [receipt.slice(0, at), altered]) await expect(locks.resume(bad)).rejects.toBeInstanceOf(LockUsageError);
    }

    const fields = JSON.parse(Buffer.from(receipt.split('.')[1], 'base64url').toString());
    const rewritten = (content: unknown): string => {
      const body = Buffer.from(JSON.stringify(content)).toString('base64url');
      return `nrl1.${body}.${createHash('sha256').update(body).digest('base64url').slice(0, 8)}`;
    };
    expect(rewritten(fields)).toBe(receipt);
    for (const content of [null, {}, [], fields.with(1, ''), fields.with(1, []), fields.with(2, 'w 1'), fields.with(3, -1)]) {
      await expect(locks.resume(rewritten(content))).rejects.toBeInstanceOf(LockUsageError);
    }
    for (const content of [fields.with(0, 'guess'), fields.with(1, 'neighbour'), fields.with(2, 'write'), fields.with(3, 3)]) {
      await expect(locks.resume(rewritten(content))).rejects.toBeInstanceOf(LockLostError);
    }

    expect(await records()).toEqual(before);
    await neighbour.release();
    await (await locks.resume(receipt)).release();
  });
});
