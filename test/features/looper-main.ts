import type { LockOptions } from 'nestjs-redis-lock';
import { type ModuleOptions, startApp, type TestApp } from '../support/app.js';
import { serve } from '../support/child.js';

let app: TestApp;
let earlyReturns = 0;

/** One call with no I/O in it. Says whether it returned in the tick of its work, and so before any release. */
async function returnsEarly(key: string, options: LockOptions): Promise<boolean> {
  let isSameTick = true;
  await app.locks.withLock(key, options, () => process.nextTick(() => (isSameTick = false)));
  return isSameTick;
}

const commands = {
  boot: async (options: ModuleOptions): Promise<void> => void (app = await startApp(options)),
  earlyReturns: (): number => earlyReturns,

  async loopForever(key: string, options: LockOptions): Promise<never> {
    for (;;) if (await returnsEarly(key, options)) earlyReturns++;
  },

  /** Loops until a call returns with its lease still kept, and goes on to `ending` in that very tick. */
  async loopUntilKept(key: string, options: LockOptions, ending: 'idle' | 'close'): Promise<void> {
    while (!(await returnsEarly(key, options)));
    if (ending === 'idle') return;
    await app.close();
    process.channel?.unref();
  },
};

export type LooperCommands = typeof commands;

serve(commands);
