import type { ChildProcess } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LOOPBACK, type PortReservation } from './port-reservation.js';
import { killProcess, spawnTethered } from './tethered-process.js';

const READY = /Ready to accept connections|Sentinel ID is/;
const LOG_TAIL = 20_000;

export interface RedisBinary {
  command: string;
  env?: NodeJS.ProcessEnv;
}

/** A Redis server run from a native binary. It keeps its port and its folder until `stop()`. */
export class RedisProcess {
  readonly port: number;
  readonly url: string;
  /** The end of the server's output. */
  log = '';
  private readonly dir = mkdtempSync(join(tmpdir(), 'nestjs-redis-lock-'));
  private readonly config = join(this.dir, 'redis.conf');
  private child?: ChildProcess;
  private stopped?: Promise<void>;

  constructor(
    private readonly binary: RedisBinary,
    private readonly reservation: PortReservation,
    private readonly args: string[],
  ) {
    this.port = reservation.port;
    this.url = `redis://${LOOPBACK}:${this.port}`;
    writeFileSync(this.config, '');
  }

  /** Starts with no data. A Sentinel or a Cluster node keeps the configuration that it has saved. */
  start(): Promise<void> {
    // A replica saves what it receives, even with persistence off.
    rmSync(join(this.dir, 'dump.rdb'), { force: true });
    const place = ['--bind', LOOPBACK, '--port', String(this.port), '--dir', this.dir];
    const args = [this.config, ...place, '--save', '', ...this.args];
    const child = (this.child = spawnTethered(this.binary.command, args, { env: this.binary.env, tempDir: this.dir }));
    const outputs = [child.stdout, child.stderr] as Socket[];
    this.log = '';
    return new Promise<void>((resolve, reject) => {
      for (const output of outputs) {
        output.on('data', (text: Buffer) => {
          this.log = (this.log + text.toString()).slice(-LOG_TAIL);
          if (READY.test(this.log)) resolve();
        });
      }
      child.once('error', reject);
      child.once('close', () => reject(new Error(`Redis did not start on port ${this.port}:\n${this.log}`)));
    }).then(() => [child, ...outputs].forEach((handle) => handle.unref()));
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  async kill(): Promise<void> {
    if (this.child) await killProcess(this.child);
  }

  stop(): Promise<void> {
    return (this.stopped ??= this.kill().then(() => {
      rmSync(this.dir, { recursive: true, force: true });
      this.reservation.release();
    }));
  }
}
