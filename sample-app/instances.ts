import cluster, { type Worker } from 'node:cluster';
import { fileURLToPath } from 'node:url';

/** Longer than the 10 s that lock holders get at shutdown. */
const KILL_AFTER_MS = 15_000;

/** The app's processes. They share one port, and one that dies is replaced. */
export class Instances {
  private readonly running: Set<Worker> = new Set();
  private stopping: boolean = false;
  private fail!: (error: Error) => void;

  /** Rejects with the reason when an instance cannot start. */
  readonly failed: Promise<never> = new Promise((_, reject) => (this.fail = reject));

  /** Resolves to the port once every instance listens on it. */
  async start(count: number, env: NodeJS.ProcessEnv): Promise<number> {
    cluster.setupPrimary({ exec: fileURLToPath(new URL('instance.js', import.meta.url)) });
    const [port] = await Promise.all(Array.from({ length: count }, () => this.fork(env)));
    return port!;
  }

  async stop(): Promise<void> {
    this.stopping = true;
    const exits = [...this.running].map(async ({ process: child }) => {
      const deadline = setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS);
      child.kill('SIGTERM');
      await new Promise((resolve) => child.once('exit', resolve));
      clearTimeout(deadline);
    });
    await Promise.all(exits);
  }

  private fork(env: NodeJS.ProcessEnv): Promise<number> {
    const worker = cluster.fork(env);
    let listening = false;
    this.running.add(worker);
    worker.on('error', this.fail);
    worker.on('message', (reason: string) => this.fail(new Error(reason)));
    worker.on('exit', (code, signal) => {
      this.running.delete(worker);
      if (this.stopping) return;
      const ending = `Instance ${worker.process.pid} ended with ${signal ?? `code ${code}`}`;
      if (!listening) return this.fail(new Error(`${ending} while starting.`));
      console.error(`${ending}. Starting another.`);
      void this.fork(env);
    });
    return new Promise((resolve) => {
      worker.once('listening', ({ port }) => {
        listening = true;
        resolve(port);
      });
    });
  }
}
