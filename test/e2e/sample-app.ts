import type { ChildProcess } from 'node:child_process';
import { Agent, type IncomingHttpHeaders, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { spawnTethered } from '../../tools/tethered-process.js';

const DEFAULTS = { PORT: '0', REDIS_URL: '', INSTANCES: '', LOCK_TTL: '', LOCK_WAIT: '' };

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  // oxlint-disable-next-line typescript/no-explicit-any
  body: any;
}

/** The built sample app in a process group of its own, run from the repository's root. */
export class SampleApp {
  readonly process: ChildProcess;
  /** Resolves with the exit code, or the signal that ended it. */
  readonly exited: Promise<number | string>;
  /** Its stdout and stderr so far. */
  output = '';
  url = '';
  private readonly agent = new Agent({ keepAlive: true, scheduling: 'fifo', timeout: 4_000 });
  private readonly announced: Promise<void>;

  constructor(env: Partial<typeof DEFAULTS> = {}, [command, ...args] = [process.execPath, 'build/sample-app/main.js']) {
    this.process = spawnTethered(command!, args, { env: { ...process.env, ...DEFAULTS, ...env } });
    this.exited = new Promise((resolve) => this.process.once('close', (code, signal) => resolve(code ?? signal!)));
    this.process.stderr!.on('data', (chunk) => (this.output += chunk));
    this.announced = new Promise((resolve) => {
      this.process.stdout!.on('data', (chunk) => {
        this.output += chunk;
        this.url = /Open (http:\S+) /.exec(this.output)?.[1] ?? '';
        if (this.url) resolve();
      });
    });
  }

  /** Resolves once the app has printed its address. */
  async ready(): Promise<this> {
    await Promise.race([this.announced, this.exited]);
    if (!this.url) throw new Error(`The sample app did not start:\n${this.output}`);
    return this;
  }

  /** A string body is sent as it is, and any other as JSON. */
  send(method: string, path: string, body?: unknown): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const options = { method, agent: this.agent, headers: { 'content-type': 'application/json' } };
      request(this.url + path, options, (response) => {
        const { statusCode, headers } = response;
        text(response)
          .then((json) => resolve({ status: statusCode!, headers, body: JSON.parse(json) }))
          .catch(reject);
      })
        .on('error', reject)
        .end(typeof body === 'string' ? body : JSON.stringify(body));
    });
  }

  startSale(sku: string, stock: unknown): Promise<Reply> {
    return this.send('PUT', salePath(sku), { stock });
  }

  async sale(sku: string): Promise<{ stock: number; sold: number }> {
    return (await this.send('GET', salePath(sku))).body;
  }

  order(sku: string, userId: unknown, route = 'orders'): Promise<Reply> {
    return this.send('POST', `${salePath(sku)}/${route}`, { userId });
  }

  /** Signals the app and its instances together, as a terminal does. */
  signalAll(signal: NodeJS.Signals): void {
    process.kill(-this.process.pid!, signal);
  }

  async stop(): Promise<void> {
    this.agent.destroy();
    this.process.kill('SIGTERM');
    await this.exited;
  }
}

const salePath = (sku: string): string => `/seckill/${encodeURIComponent(sku)}`;

/** Such as '201' or '410 SOLD_OUT'. */
export const outcomeOf = ({ status, body }: Reply): string => [status, body.code].join(' ').trim();

/** Sends `count` requests, `atOnce` at a time. */
export async function rush(count: number, atOnce: number, send: (index: number) => Promise<Reply>): Promise<Reply[]> {
  const replies: Reply[] = [];
  let next = 0;
  const lane = async (): Promise<void> => {
    for (let index = next++; index < count; index = next++) replies[index] = await send(index);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
  return replies;
}
