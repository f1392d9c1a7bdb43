import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { expectUnder, scenario } from '../faults/rig.js';
import { describeNative } from '../support/describe-native.js';
import { startPrimary } from '../support/topology.js';

/** A whole number of heartbeats, read-backs and, very nearly, renewals. */
const WINDOW = 27_000;

async function bootFleet(rig, options, size) {
  const apps = [];
  while (apps.length < size) apps.push(...(await Promise.all(Array.from({ length: 10 }, () => rig.app(options)))));
  return apps.map(({ locks }) => locks);
}

/** For each second. */
async function loadOn(server) {
  await sleep(3000);
  const before = await server.info();
  const after = await sleep(WINDOW).then(() => server.info());
  const rate = (field) => (after[field] - before[field]) / ((after.server_time_usec - before.server_time_usec) / 1e6);
  const load = {
    commands: rate('total_commands_processed'),
    connections: rate('total_connections_received'),
    percentOfCore: 100 * (rate('used_cpu_sys') + rate('used_cpu_user')),
  };
  process.stderr.write(`${JSON.stringify(load, (_, value) => value.toFixed?.(1) ?? value)}\n`);
  return load;
}

describeNative('what a fleet costs Redis', () => {
  scenario('50 instances with 250 locks under volatile-lru: under 1,000 commands a second', async (rig) => {
    const server = await rig.server('--maxmemory', '1gb', '--maxmemory-policy', 'volatile-lru');
    const fleet = await bootFleet(rig, { redis: server.url }, 50);
    const held = await Promise.all(fleet.flatMap((locks, app) => [1, 2, 3, 4, 5].map((n) => locks.acquire(`${app}:${n}`))));
    const { commands } = await loadOn(server);
    for (const lock of held) lock.assertHeld();
    expectUnder(1000, { commands });
  });

  scenario('200 idle instances that lost a replica: under 70 connections a second and 5% of a core', async (rig) => {
    const { primary, replicas, options } = await rig.own(startPrimary({ replicas: 1 }));
    const fleet = await bootFleet(rig, options, 200);
    await replicas[0].kill();
    const { connections, percentOfCore } = await loadOn(primary);
    await Promise.all(fleet.map((locks) => locks.checkHealth()));
    expectUnder(70, { connections });
    expectUnder(5, { percentOfCore });
  });
});

scenario('a fleet that connected all at once takes turns to check where its URL leads', async (rig) => {
  const endpoint = await rig.proxy(await rig.server());
  await bootFleet(rig, { redis: endpoint.url }, 80);
  endpoint.cut();
  await sleep(2000);
  const checks = [];
  while (checks.length < 12) {
    const before = endpoint.accepted;
    checks.push(await sleep(1000).then(() => endpoint.accepted - before));
  }
  expect(Math.min(...checks)).toBeGreaterThan(5);
});
