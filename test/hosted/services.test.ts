import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { LockUsageError } from 'nestjs-redis-lock';
import { READ_BACK } from '../../lib/core/store/timing.js';
import { expectExclusive, expectKeptOut } from '../faults/checks.js';
import { scenario } from '../faults/rig.js';
import { describeNative } from '../support/describe-native.js';
import { waitFor } from '../support/wait-for.js';
import { failure, keysOf, startFront, unknown } from './front.js';
import { direct, envoy, hashTag, hiding, refusingCrossSlot, withInfo, withScriptTime } from './services.js';

const KEYS = Array.from({ length: 20 }, (_, index) => `key-${index}`);

const behind = async (rig, answer) => ({ redis: (await rig.own(startFront(answer))).url });

/** One app takes a batch of keys and renews them through two read-backs. The other gets none until they are released. */
async function expectWorking(rig, options) {
  const [holder, rival] = await rig.pair(options);
  const locks = await Promise.all(KEYS.map((key) => holder.acquire(key, { ttl: 3000 })));
  for (const end = performance.now() + 2.5 * READ_BACK; performance.now() < end; await sleep(300)) {
    for (const key of KEYS) expect(await rival.tryAcquire(key)).toBeNull();
    await holder.checkHealth();
  }
  for (const lock of locks) lock.assertHeld();
  await Promise.all(locks.map((lock, index) => expectExclusive(lock, rival, KEYS[index], 50)));
}

async function expectRefused(rig, options, message) {
  const boot = rig.app(options);
  await expect(boot).rejects.toBeInstanceOf(LockUsageError);
  await expect(boot).rejects.toThrow(message);
}

scenario('locks work where TIME gives integers and INFO has no run_id, as on Dragonfly', async (rig) => {
  const integers = withScriptTime('return { tonumber(time[1]), tonumber(time[2]) }', direct(await rig.server()));
  await expectWorking(rig, await behind(rig, hiding('run_id|master_replid2', integers)));
});

scenario('a server that bars TIME in scripts is refused at boot', async (rig) => {
  const barred = withScriptTime("error('This Redis command is not allowed from script')", direct(await rig.server()));
  await expectRefused(rig, await behind(rig, barred), /cannot run the lock scripts.*TIME/);
});

scenario('a server with no scripts is refused at boot', async (rig) => {
  const server = await rig.server();
  const options = await behind(rig, (command, forward) => (keysOf(command) ? unknown(command[0]) : forward(server, command)));
  await expectRefused(rig, options, /cannot run the lock scripts.*EVAL/);
});

for (const reply of ['MOVED 1 127.0.0.1:1', 'ERR MOVED 1 127.0.0.1:1']) {
  scenario(`an endpoint that answers ${reply} is refused at boot, with the option to use`, async (rig) => {
    const server = await rig.server();
    const options = await behind(rig, (command, forward) => (keysOf(command) ? failure(reply) : forward(server, command)));
    await expectRefused(rig, options, /Use the `cluster` option/);
  });
}

scenario("an endpoint that redirects every key but the roster's is refused at boot too", async (rig) => {
  const server = await rig.server();
  // With a roster in place, the boot need not wait for survivors, which on a busy machine could use up its time.
  await rig.app({ redis: server.url });
  const elsewhere = (command) => keysOf(command)?.some((key) => hashTag(key) !== '0');
  const options = await behind(rig, (command, forward) => (elsewhere(command) ? failure('MOVED 1 127.0.0.1:1') : forward(server, command)));
  await expectRefused(rig, options, /Use the `cluster` option/);
});

scenario("a Cluster's node as redis, and a plain server as cluster, are refused at boot", async (rig) => {
  const [node, plain] = await Promise.all([rig.server('--cluster-enabled', 'yes'), rig.server()]);
  await expectRefused(rig, { redis: node.url }, /Use the `cluster` option/);
  await expectRefused(rig, { cluster: { nodes: plain.address } }, /Use the `redis` option/);
});

for (const [code, across, slotOf] of [
  ['CROSSSLOT', 'slots', hashTag],
  ['ERR CROSSSLOT', 'slots', hashTag],
  ['ERR CROSSSLOT', 'any two keys', String],
]) {
  scenario(`locks work behind an endpoint that answers ${code} to a script across ${across}`, async (rig) => {
    await expectWorking(rig, await behind(rig, refusingCrossSlot(code, slotOf, direct(await rig.server()))));
  });
}

for (const [name, hashed] of [['ignores', String], ['honours', hashTag]]) {
  scenario(`locks work behind a proxy that routes by the first key and ${name} hash tags`, async (rig) => {
    const shards = await Promise.all([rig.server(), rig.server(), rig.server()]);
    await expectWorking(rig, await behind(rig, envoy(shards, hashed)));
    for (const shard of shards) expect(await shard.info('commandstats')).toHaveProperty('cmdstat_set');
  });
}

scenario("locks work behind a proxy whose own TIME is wrong, as Envoy's is", async (rig) => {
  await expectWorking(rig, await behind(rig, envoy([await rig.server()])));
});

for (const [name, hidden] of [['shows', 'nothing'], ['hides', 'master_replid2']]) {
  scenario(`a replica that is only listed delays no grant, on a server that ${name} its identity`, async (rig) => {
    const server = await rig.server();
    const listed = (info) => info.replace('connected_slaves:0', 'connected_slaves:1\r\nslave0:ip=0.0.0.0,port=0,state=online');
    const waits = [];
    const recording = (command, forward) => (command[0] === 'wait' && waits.push(command[1]), forward(server, command));
    await expectWorking(rig, await behind(rig, hiding(hidden, withInfo(listed, recording))));
    expect(waits.filter((replicas) => replicas !== '0')).toEqual([]);
  });
}

scenario('a holder keeps its lock when a proxy swaps the server under open sockets, and INFO stays the same', async (rig) => {
  const [old, successor] = await Promise.all([rig.server(), rig.server()]);
  let current = old;
  const unchanging = (info) => info.replace(/run_id:\w+/, 'run_id:database');
  const options = await behind(rig, hiding('master_replid2?', withInfo(unchanging, (command, forward) => forward(current, command))));
  const [holder, rival] = await rig.pair(options);
  const lock = await holder.acquire('k');
  current = successor;
  await expectKeptOut(lock, rival, 'k');
  await waitFor(() => rival.tryAcquire('other'));
  expect(await rival.tryAcquire('k')).toBeNull();
  lock.assertHeld();
});

describeNative('a serverless Cluster', () => {
  scenario('locks work on one virtual node with no WAIT and no identity', async (rig) => {
    const server = await rig.server('--cluster-enabled', 'yes');
    await server.admin.cluster('ADDSLOTS', ...Array.from({ length: 16_384 }, (_, slot) => slot));
    await waitFor(async () => (await server.admin.cluster('INFO')).includes('cluster_state:ok'));
    const limited = (command, forward) => (command[0] === 'wait' ? unknown('wait') : forward(server, command));
    const { port } = await rig.own(startFront(hiding('run_id|master_replid2|maxmemory\\w*', limited)));
    const address = { host: server.host, port };
    await expectWorking(rig, { cluster: { nodes: [address], natMap: () => address } });
  });
});
