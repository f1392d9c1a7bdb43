import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { Call, Methods, Reply, Served } from './serve.js';

export type Program = 'lock' | 'http' | 'scale' | 'proxy';

/** A fresh process that runs one of workers/, and whose methods can be called from here. */
export class Remote<Api extends Methods> {
  private readonly child: ChildProcess;
  private readonly exited: Promise<unknown>;
  private readonly pending = new Map<number, (reply: Reply) => void>();
  private calls = 0;

  constructor(program: Program) {
    this.child = fork(fileURLToPath(new URL(`../workers/${program}.worker.js`, import.meta.url)), {
      // Contenders run with Node's default flags. Dropping bytecode would shrink a heap whose growth is being measured.
      execArgv: program === 'scale' ? ['--expose-gc', '--no-flush-bytecode'] : [],
      env: { ...process.env, NODE_NO_WARNINGS: '1' },
      serialization: 'advanced',
    });
    this.child.on('message', (reply: Reply) => this.pending.get(reply.id)?.(reply));
    this.exited = once(this.child, 'exit').then(([code, signal]) => {
      const error = { name: 'Error', message: `the process exited with ${signal ?? code}` };
      for (const [id, settle] of this.pending) settle({ id, error });
    });
  }

  call<Name extends keyof Served<Api> & string>(
    method: Name,
    ...args: Parameters<Served<Api>[Name]>
  ): Promise<Awaited<ReturnType<Served<Api>[Name]>>> {
    const id = this.calls++;
    return new Promise((resolve, reject) => {
      this.pending.set(id, ({ result, error }) => {
        this.pending.delete(id);
        if (error) reject(Object.assign(new Error(), error));
        else resolve(result as Awaited<ReturnType<Served<Api>[Name]>>);
      });
      this.child.send({ id, method, args } satisfies Call, (error) => error && reject(error));
    });
  }

  async stop(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.exited;
  }
}
