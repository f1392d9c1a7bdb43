import { expect } from '@jest/globals';
import type { Rig } from '../faults/rig.js';
import { Child } from '../support/child.js';
import type { Topology } from '../support/topology.js';
import type { ListerCommands } from './lister-main.js';

const COUNT = 100_000;
const AT_A_TIME = 1000;
const START = 'seat[0-9]*?\\:';
/** Keys that `START` would match if it were taken for a pattern. */
const DECOYS = ['seat1xy:0', 'seat[0-9]xy\\:0', 'seat[0-9]*x\\:0', 'seat[0-9]*?:0'];
/** Keeping only the keys would take several times this. */
const FLAT = 2 * 2 ** 20;

/** Lists 100,000 locks in a process of its own, and checks its memory and the size of its requests. */
export async function expectLongList(rig: Rig, { options, servers }: Topology): Promise<void> {
  const holder = await rig.app(options);
  const keep = (key: string): Promise<void> => holder.locks.withLock(key, { minHold: '10m' }, () => {});
  await Promise.all(DECOYS.map(keep));
  for (let from = 0; from < COUNT; from += AT_A_TIME) {
    await Promise.all(Array.from({ length: AT_A_TIME }, (_, index) => keep(START + (from + index))));
  }
  await holder.close();
  await Promise.all(servers.map(({ admin }) => admin.config('RESETSTAT')));
  const lister = new Child<ListerCommands>('features/lister-main.js');
  rig.defer(() => lister.kill());

  const { listed, once, heap } = await lister.call('walk', options, START, COUNT);

  expect({ listed, once }).toEqual({ listed: COUNT, once: COUNT });
  expect(Math.max(...heap) - Math.min(...heap)).toBeLessThan(FLAT);
  const stats = await Promise.all(servers.map((server) => server.info('commandstats')));
  const calls = (command: string): number => stats.reduce((sum, one) => sum + parseInt(one[`cmdstat_${command}`]?.slice('calls='.length) ?? '0'), 0);
  expect(calls('keys')).toBe(0);
  expect(COUNT / calls('scan')).toBeLessThan(1000);
  expect(COUNT / (calls('eval') + calls('evalsha'))).toBeLessThan(1000);
}
