import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { compileFunction } from 'node:vm';
import type { Clock } from '../../lib/core/runtime/clock.js';
import { SLOTS } from './model/node.js';
import type { Network } from './model/network.js';
import { FramedCommand, Socket } from './model/socket.js';
import type { Task, World } from './world.js';

/** A change to the compiled library. The text must stand in the file exactly once. */
export type Mutation = readonly [file: string, text: string, replacement: string];

const LIBRARY = resolve('dist/cjs');
const nodeRequire = createRequire(join(LIBRARY, 'index.js'));

/** With few slots, a lock shares its slot with a roster often enough for that to be tried. */
const FEW_SLOTS: Mutation = ['stores/redis/topology/slot.js', 'exports.SLOTS = 16_384', `exports.SLOTS = ${SLOTS}`];

/** No proxy is modelled, and the search for one takes many commands. */
const ONE_PROBE: Mutation = ['stores/redis/recovery/roster-client.js', 'PROBES = 20', 'PROBES = 1'];

/** The compiled library, loaded so that its time, its timers, its randomness and its sockets are a simulated world's. */
export class Product {
  /** Where its code runs now. */
  network!: Network;
  readonly clock: Clock;
  private readonly modules = new Map<string, object>();
  private readonly sources = new Map<string, string>();
  private readonly globals: Record<string, unknown>;

  constructor(mutations: readonly Mutation[] = []) {
    for (const [file, text, replacement] of [FEW_SLOTS, ONE_PROBE, ...mutations]) {
      const parts = this.source(file).split(text);
      if (parts.length !== 2) throw new Error(`${file} has ${parts.length - 1} places with the text: ${text}`);
      this.sources.set(file, parts.join(replacement));
    }
    const now = (): number => this.world.current!.origin + this.world.time * this.world.current!.rate;
    const random = (): number => this.world.noise.between(0, 1);
    const start = (fn: () => void, ms: number, repeats = false): Timer => new Timer(this.world, fn, ms, repeats);
    const cancel = (timer: Timer | undefined): void => timer?.cancel();
    this.clock = { now, setTimeout: start };
    const connect = (options: object): Socket => new Socket(this.network, options);
    const replaced = {
      'core/runtime/clock.js': { now, systemClock: this.clock },
      'core/runtime/detached.js': { detached: (fn: () => unknown) => fn() },
      'node:perf_hooks': { performance: { now } },
      'node:timers': {
        setTimeout: start,
        setInterval: (fn: () => void, ms: number) => start(fn, ms, true),
        setImmediate: (fn: () => void) => this.world.after(0, fn, this.world.current),
        clearTimeout: cancel,
        clearInterval: cancel,
      },
      'node:timers/promises': { setTimeout: (ms: number) => new Promise<void>((done) => start(done, ms)) },
      'node:crypto': { createHash, randomInt: (least: number, limit: number) => Math.floor(this.world.noise.between(least, limit)), randomBytes: () => `e${random().toString(36).slice(2, 10)}` },
      ioredis: { Redis: new Proxy(Socket, { construct: (_, [options]) => connect(options) }), Command: FramedCommand, AbstractConnector: Object },
    };
    for (const [name, exports] of Object.entries(replaced)) this.modules.set(name, exports);
    const settled = Promise.resolve();
    this.globals = {
      Math: Object.create(Math, { random: { value: random } }),
      process: { nextTick: (fn: (argument: unknown) => void, argument: unknown) => void settled.then(() => fn(argument)) },
    };
  }

  /** A module of the library, by its path in `dist/cjs`, or one of Node's. */
  load<T>(file: string): T {
    if (this.modules.has(file)) return this.modules.get(file) as T;
    if (!file.endsWith('.js')) return nodeRequire(file);
    const exports = {};
    const require = (name: string): unknown => this.load(name.startsWith('.') ? join(dirname(file), name) : name);
    const scope = { ...this.globals, exports, require };
    this.modules.set(file, exports);
    compileFunction(this.source(file), Object.keys(scope), { filename: relative('.', join(LIBRARY, file)) })(...Object.values(scope));
    return exports as T;
  }

  private get world(): World {
    return this.network.world;
  }

  private source(file: string): string {
    return this.sources.get(file) ?? readFileSync(join(LIBRARY, file), 'utf8');
  }
}

/** A timer of the running process. Like Node's, it can be a little late. */
class Timer {
  private task!: Task;

  constructor(world: World, fn: () => void, ms: number, repeats: boolean) {
    const process = world.current!;
    const arm = (): void => void (this.task = world.after(ms / process.rate + world.noise.between(0, 1), repeats ? again : fn, process));
    const again = (): void => {
      arm();
      fn();
    };
    arm();
  }

  cancel(): void {
    this.task.run = undefined;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }
}
