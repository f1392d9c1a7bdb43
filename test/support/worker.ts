import type { ModuleOptions } from './app.js';
import { Child } from './child.js';
import type { WorkerCommands } from './worker-main.js';

export type { Hold } from './worker-main.js';
export type Worker = Child<WorkerCommands>;

/**
 * An app in a process of its own, run from build/. See worker-main.ts for its commands:
 * `const hold = await worker.call('acquire', 'key', { ttl: 500 }); await worker.call('release', hold);`
 */
export async function startWorker(options: ModuleOptions): Promise<Worker> {
  const worker: Worker = new Child('support/worker-main.js');
  try {
    await worker.call('boot', options);
    return worker;
  } catch (error) {
    await worker.kill();
    throw error;
  }
}
