import { createHash } from 'node:crypto';
import type { Redis } from 'ioredis';
import { RESERVED } from '../../../core/api/lock-key.js';
import type { Beat, Request, View } from '../../roster/roster.js';
import { codeOf, TransientError } from '../connection/redis-error.js';
import { READ_BACK_SCRIPT, READ_SCRIPT, ROSTER_SCRIPT } from './roster.lua.js';

const ROSTER_HASH = createHash('sha1').update(ROSTER_SCRIPT).digest('hex');

/** Enough that two shards behind one address pass for one server once in a million connections. */
const PROBES = 20;

/** The key of a roster. All its other keys begin with it, and so share its Cluster slot. */
export function homeKey(prefix: string, index: number): string {
  return `${prefix}${RESERVED}{${index}}`;
}

/** Where a shard of a Cluster keeps its roster. */
export interface ShardHomes {
  /** The first keys of one fixed sequence that hash to the shard. The roster is at the first that is not migrating. */
  readonly homes: readonly string[];
  readonly scope: string;
  /** Whether every slot that the shard has gained is known to have come with its locks. */
  readonly settled: boolean;
  /** Reads the node's slot map on this socket, and applies it. */
  report(socket: Redis): Promise<void>;
  /** The roster has moved, so the instance is to leave the old one. */
  vacate(home: string, epoch: string): void;
}

type Reply = [
  seconds: string,
  micros: string,
  server: string,
  stamp?: string,
  roster?: string,
  list?: string,
  replaced?: number,
  intact?: number,
  written?: number,
  ...beats: string[],
];

/** What the server's greeting has shown. */
export interface Abilities {
  /** Whether INFO has both `run_id` and `master_replid2`. */
  readonly identifies: boolean;
  readonly hasWait: boolean;
}

/** Speaks to the roster of one primary. */
export class RosterClient {
  home: string;
  abilities: Abilities = { identifies: false, hasWait: false };
  /** Some proxies refuse a script with several keys, whatever their hash tag. */
  private oneKey = false;

  constructor(
    private readonly prefix: string,
    private readonly name: string,
    private readonly shard: ShardHomes | undefined,
  ) {
    this.home = homeKey(prefix, 0);
  }

  async send(socket: Redis, request: Request): Promise<View> {
    const { shard } = this;
    if (!shard) return this.run(socket, request, this.home);
    const { homes } = shard;
    for (const home of [...homes, undefined]) {
      // The map follows the script, so an instance knows of a shard's new slots before it answers for them.
      const [result] = await Promise.all([this.run(socket, request, home).catch((error: Error) => error), shard.report(socket)]);
      const code = result instanceof Error ? codeOf(result) : undefined;
      if (code === 'MOVED' || shard.homes[0] !== homes[0]) break;
      if (code === 'ASK' || code === 'TRYAGAIN') continue;
      if (result instanceof Error) throw result;
      if (home && home !== this.home) {
        if (request.epoch !== '') shard.vacate(this.home, request.epoch);
        this.home = home;
      }
      return { ...result, scope: shard.scope };
    }
    throw new TransientError("the Cluster's slots are moving");
  }

  async run(socket: Redis, request: Request, home: string | undefined): Promise<View> {
    const { name, shard, abilities, oneKey } = this;
    const others = 'names' in request ? request.names : [];
    const keys = home ? [home, ...['list', name, 'none', ...others].map((part) => `${home}:${part}`)] : [];
    const { scope = '', settled = false } = shard ?? {};
    const channel = this.prefix + RESERVED;
    const text = JSON.stringify({ ...request, name, channel, scope, settled, identify: abilities.identifies });
    const args = oneKey ? [1, home!, text, JSON.stringify(keys)] : [keys.length, ...keys, text];
    try {
      const reply = await socket
        .call('evalsha', ROSTER_HASH, ...args)
        .catch((error: Error) => (codeOf(error) === 'NOSCRIPT' ? socket.call('eval', ROSTER_SCRIPT, ...args) : Promise.reject(error)));
      return toView(reply as Reply, abilities);
    } catch (error) {
      if (oneKey || shard || codeOf(error as Error) !== 'CROSSSLOT') throw error;
      this.oneKey = true;
      return this.run(socket, request, home);
    }
  }

  /** Whether the server still has this epoch. */
  async hasEpoch(socket: Redis, epoch: string): Promise<boolean> {
    return ((await socket.eval(READ_SCRIPT, 1, this.home)) as string).includes(epoch);
  }

  /** Whether a script may have keys of different slots. A proxy may refuse that, or route by the first key alone. */
  async sharesScripts(socket: Redis, epoch: string): Promise<boolean> {
    if (this.shard || this.oneKey) return false;
    const probes = Array.from({ length: PROBES }, (_, index) =>
      socket.eval(READ_SCRIPT, 2, homeKey(this.prefix, index + 1), this.home),
    );
    // Another shard may have an old roster, from before the proxy's shards were changed.
    return (await Promise.all(probes).catch(() => [''])).every((roster) => (roster as string).includes(epoch));
  }

  /** The `run_id` of the server behind another socket, and the sequence number of this instance's heartbeat there. */
  async readBack(socket: Redis): Promise<{ server: string; written: number }> {
    const identify = Number(this.abilities.identifies);
    const { home, name, oneKey } = this;
    const [server, beat] = (await socket.eval(READ_BACK_SCRIPT, oneKey ? 1 : 2, home, `${home}:${name}`, identify)) as string[];
    return { server: server!, written: parse<Beat>(beat)?.sequence ?? 0 };
  }
}

function toView(reply: Reply, { hasWait }: Abilities): View {
  const [seconds, micros, server, stamp, roster, list, replaced, intact, written = 0, ...beats] = reply;
  return {
    now: Number(seconds) * 1000 + Number(micros) / 1000,
    server,
    hasWait,
    scope: '',
    homeless: stamp === undefined,
    stamp: stamp ?? '',
    roster: parse(roster),
    list: parse(list),
    replaced: replaced === 1,
    intact: intact === 1,
    written,
    beats: beats.map((beat) => parse<Beat>(beat)),
  };
}

function parse<T>(text: string | undefined): T | undefined {
  return text ? (JSON.parse(text) as T) : undefined;
}
