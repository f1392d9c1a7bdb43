import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { type ModuleOptions, startApp } from '../support/app.js';
import { serve } from '../support/child.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as () => void;

const SAMPLE_EVERY = 10_000;

function liveBytes(): number {
  collectGarbage();
  return process.memoryUsage().heapUsed;
}

const commands = {
  /** Lists the keys `<start><number below count>`. Returns how many came once, and the live bytes on the way. */
  async walk(options: ModuleOptions, start: string, count: number) {
    const { locks } = await startApp(options);
    const sightings = new Uint8Array(count);
    const heap = [liveBytes()];
    let listed = 0;
    for await (const { key, holders } of locks.list(start)) {
      sightings[Number(key.slice(start.length))]! += holders.length;
      if (listed++ % SAMPLE_EVERY === 0) heap.push(liveBytes());
    }
    return { listed, once: sightings.filter((times) => times === 1).length, heap };
  },
};

export type ListerCommands = typeof commands;

serve(commands);
