import type { ModuleOptions } from '../../support/app.js';
import type { Rig } from '../rig.js';

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return Math.round(performance.now() - start);
}

/** Boots and closes an app until that takes under 100 ms, since a busy machine can delay any one boot. */
export async function fastestBoot(rig: Rig, options: ModuleOptions): Promise<number> {
  let fastest = Infinity;
  for (let tries = 0; tries < 20 && fastest >= 100; tries++) {
    const booting = rig.app(options);
    fastest = Math.min(fastest, await timed(() => booting));
    await (await booting).close();
  }
  return fastest;
}
