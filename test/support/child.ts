import type { ChildProcess } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { killProcess, spawnTethered } from '../../tools/tethered-process.js';

const COMPILED_TESTS = new URL(import.meta.url.endsWith('.ts') ? '../../build/test/' : '../', import.meta.url);

// oxlint-disable-next-line typescript/no-explicit-any
type Commands = Record<string, (...args: any[]) => unknown>;
type Request = { id: number; command: string; args: unknown[] };
type Reply = { id: number; value?: unknown; error?: { name: string; message: string; code?: string } };

/** A compiled program of test/ in a process of its own. It offers its commands with `serve()`. */
export class Child<C extends Commands> {
  readonly process: ChildProcess;
  /** Resolves with the exit code, or the signal that ended it. */
  readonly exited: Promise<number | string>;
  /** Its stdout and stderr so far. */
  output = '';
  private readonly pending = new Map<number, (reply: Reply) => void>();
  private lastId = 0;

  /** `program` is relative to test/, such as `support/worker-main.js`. `tempDir` is removed if this process dies. */
  constructor(program: string, tempDir?: string) {
    const path = fileURLToPath(new URL(program, COMPILED_TESTS));
    this.process = spawnTethered(process.execPath, [path], { ipc: true, tempDir });
    const { stdout, stderr } = this.process;
    for (const stream of [stdout, stderr]) stream?.on('data', (text) => (this.output += text));
    this.process.on('message', (reply: Reply) => this.pending.get(reply.id)?.(reply));
    this.exited = new Promise((resolve) => this.process.once('close', (code, signal) => resolve(code ?? signal!)));
  }

  get pid(): number {
    return this.process.pid!;
  }

  /** Rejects with the name, message and code of the command's error, or when the process ends first. */
  async call<K extends keyof C & string>(command: K, ...args: Parameters<C[K]>): Promise<Awaited<ReturnType<C[K]>>> {
    const id = ++this.lastId;
    const replied = new Promise<Reply>((resolve) => this.pending.set(id, resolve));
    // A failed send means that the process has ended, which `exited` reports.
    this.process.send({ id, command, args: trimUndefined(args) } satisfies Request, () => {});
    const reply = await Promise.race([replied, this.exited]);
    this.pending.delete(id);
    if (typeof reply !== 'object') throw new Error(`The child ended (${reply}) during ${command}\n${this.output}`);
    if (reply.error) throw Object.assign(new Error(), reply.error);
    return reply.value as Awaited<ReturnType<C[K]>>;
  }

  freeze(): void {
    this.process.kill('SIGSTOP');
  }

  thaw(): void {
    this.process.kill('SIGCONT');
  }

  kill(): Promise<void> {
    return killProcess(this.process);
  }
}

/** JSON would turn a left-out argument into null. */
function trimUndefined(args: unknown[]): unknown[] {
  return args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1);
}

/** The child's side. Arguments and results travel as JSON. */
export function serve(commands: Commands): void {
  process.on('message', async ({ id, command, args }: Request) => {
    const reply: Reply = { id };
    try {
      reply.value = await commands[command]!(...args);
    } catch (error) {
      const { name, message, code } = error as NodeJS.ErrnoException;
      reply.error = { name, message, code };
    }
    process.send!(reply);
  });
}
