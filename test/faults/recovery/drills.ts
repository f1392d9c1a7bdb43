import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { machineTime } from '../../support/clock.js';
import { expectUnder, type Rig } from '../rig.js';
import { Duel, LONG_HOLDS, Rival, startHolder } from './duel.js';
import type { Loss, StageLoss } from './losses.js';

/** Longer than it can take an app to notice that its URL has moved, or that its server is silent. */
const NOTICE = 2000;
const TIMEOUT = 3000;

const CONSTANT_INFO = `run_id:${'a'.repeat(40)}\r\nrole:master\r\nmaster_replid2:${'0'.repeat(40)}\r\nmaxmemory_policy:noeviction\r\n`;

const outageLimit = ({ silent }: Loss): number => (silent ? NOTICE : 0) + 1000;

const outagesOf = (duels: Duel[], since: number): Record<string, number> =>
  Object.fromEntries(duels.map(({ name, rival }) => [name, rival.outage(since)]));

/**
 * Every instance is alive, and all settings are the defaults. Holders keep their locks, against an app that saw the
 * loss and one that boots straight after it, and grants resume within a second, whatever INFO shows.
 */
export async function expectRecovery(rig: Rig, stage: StageLoss): Promise<void> {
  const holder = startHolder(rig);
  const loss = await stage(rig);
  const { site } = loss;
  const fronted = await site.proxied('fronted');
  for (const proxy of fronted.proxies) proxy.info = CONSTANT_INFO;
  const duels = await Promise.all([
    new Duel(rig, 'plain', holder).boot(site.options()),
    new Duel(rig, 'info-denied', holder).boot(site.options('hidden')),
    new Duel(rig, 'info-constant', holder).boot(fronted.options),
  ]);
  await loss.prepare?.();
  await Promise.all(duels.map((duel) => duel.begin()));

  await loss.strike();
  const backAt = machineTime();
  const { locks } = await rig.app({ ...site.options(), prefix: duels[0].prefix });
  const bootTime = machineTime() - backAt;
  const newcomer = new Rival(rig, locks, Object.keys(LONG_HOLDS));
  await sleep(Math.max(NOTICE + 1500 - bootTime, 500));

  await Promise.all([newcomer.stop(), ...duels.map(({ rival }) => rival.stop())]);
  expect(newcomer.entries).toEqual({});
  await Promise.all(duels.map((duel) => duel.expectKept()));
  expectUnder(outageLimit(loss), outagesOf(duels, backAt));
  expectUnder(3000, { newcomer: newcomer.outage(backAt) });
}

/** A holder is dead, frozen or cut off. Nobody enters before it has been told, and the pause ends with its timeout. */
export async function expectRecoveryWithout(rig: Rig, stage: StageLoss): Promise<void> {
  const holders = { dead: startHolder(rig), frozen: startHolder(rig), cutOff: startHolder(rig) };
  const loss = await stage(rig);
  const { site } = loss;
  const [far, farHidden] = await Promise.all([site.proxied(), site.proxied('hidden')]);
  const timeout = { heartbeatTimeout: TIMEOUT };
  const duels = await Promise.all([
    new Duel(rig, 'dead', holders.dead).boot(site.options(), { ...site.options(), ...timeout }),
    new Duel(rig, 'frozen', holders.frozen).boot(site.options(), { ...site.options(), ...timeout }),
    new Duel(rig, 'cut-off', holders.cutOff).boot(site.options(), { ...far.options, ...timeout }),
    new Duel(rig, 'cut-off-info-denied', holders.cutOff).boot(site.options('hidden'), { ...farHidden.options, ...timeout }),
  ]);
  const [, frozen, ...cutOff] = duels;
  await loss.prepare?.();
  await Promise.all(duels.map((duel) => duel.begin()));

  await holders.dead.kill();
  holders.frozen.freeze();
  for (const proxy of [...far.proxies, ...farHidden.proxies]) proxy.blackHole();
  await loss.strike();
  const backAt = machineTime();
  await sleep(NOTICE + TIMEOUT + 1500);

  await Promise.all(duels.map(({ rival }) => rival.stop()));
  const heldOnWaking = holders.frozen.call('held', frozen.prefix);
  holders.frozen.thaw();
  expect(await heldOnWaking).toEqual([]);
  for (const duel of cutOff) await duel.expectToldFirst();
  expectUnder(TIMEOUT + outageLimit(loss), outagesOf(duels, backAt));
  for (const duel of loss.drops ? duels : []) duel.expectTakenOver();
}
