import { Redis, type RedisOptions } from 'ioredis';
import { LOOPBACK } from '../../tools/port-reservation.js';
import { type RedisServer, startRedis } from '../../tools/redis-launcher.js';
import { RedisProcess } from '../../tools/redis-process.js';
import { waitFor } from './wait-for.js';

/** A real Redis that a test can break. Killing, freezing and restarting need a native binary. */
export class TestServer {
  readonly host = LOOPBACK;
  readonly port: number;
  readonly url: string;
  /** `host:port` */
  readonly address: string;
  /** A client for arranging and inspecting. It reconnects after a restart. */
  readonly admin: Redis;
  state: 'up' | 'frozen' | 'down' = 'up';

  constructor(
    private readonly server: RedisServer,
    adminOptions: Pick<RedisOptions, 'username' | 'password' | 'tls'>,
  ) {
    ({ port: this.port, url: this.url } = server);
    this.address = `${this.host}:${this.port}`;
    this.admin = new Redis(this.port, this.host, { retryStrategy: () => 25, disconnectTimeout: 0, ...adminOptions });
    // Refused connections are expected while the server is down; commands report their own errors.
    this.admin.on('error', () => {});
  }

  /** The end of the server's output. */
  get log(): string {
    return this.process.log;
  }

  /** The fields of INFO. */
  async info(section = 'default'): Promise<Record<string, string>> {
    const fields = (await this.admin.info(section)).matchAll(/^(\w[^:\r]*):(.*)$/gm);
    return Object.fromEntries([...fields].map((field) => field.slice(1)));
  }

  freeze(): void {
    this.process.signal('SIGSTOP');
    this.state = 'frozen';
  }

  thaw(): void {
    this.process.signal('SIGCONT');
    if (this.state === 'frozen') this.state = 'up';
  }

  async kill(): Promise<void> {
    this.state = 'down';
    await this.process.kill();
  }

  /** Kills the server if it runs, and starts it empty on the same port, with its first arguments. */
  async restart(): Promise<void> {
    await this.kill();
    await this.process.start();
    await waitFor(() => this.admin.ping());
    this.state = 'up';
  }

  async stop(): Promise<void> {
    this.state = 'down';
    this.admin.disconnect();
    await this.server.stop();
  }

  private get process(): RedisProcess {
    if (this.server instanceof RedisProcess) return this.server;
    throw new Error('This test needs a native Redis binary: put it in describeNative()');
  }
}

/** `args` go to redis-server. A `--requirepass` among them is also used by the admin client. */
export async function startServer(args: string[] = []): Promise<TestServer> {
  const password = args.includes('--requirepass') ? args[args.indexOf('--requirepass') + 1] : undefined;
  return new TestServer(await startRedis({ args: ['--repl-diskless-sync-delay', '0', ...args] }), { password });
}

export function startServers(count: number, args: string[] = []): Promise<TestServer[]> {
  return Promise.all(Array.from({ length: count }, () => startServer(args)));
}
