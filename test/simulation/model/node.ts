import { START } from '../world.js';
import { Data } from './data.js';
import { runLockScript } from './lock-script.js';
import { Host, replyError, type Network } from './network.js';
import { runRosterScript, textOf, type Call, type ScriptHost } from './roster-script.js';
import type { Socket } from './socket.js';

/** How many slots a simulated Cluster has. */
export const SLOTS = 12;

/** What a Cluster adds to its nodes. */
export interface Routing {
  readonly nodes: readonly Node[];
  redirect(node: Node, keys: readonly string[], asked: boolean): Error | undefined;
  slots(node: Node): unknown;
}

/** A Redis server. Its replica is not run: it is this server's own data, as of an earlier time. */
export class Node extends Host implements ScriptHost {
  data: Data;
  runId = '';
  promotion = '';
  isReplica = false;
  /** Whether INFO is denied. */
  hidden = false;
  /** Whether the app has run here before, which spares a run the wait of a first boot. */
  used = false;
  routing: Routing | undefined;
  hasReplica = false;
  /** The replica has every write up to `ackedAt`, and none after `stalledAt`. */
  ackedAt = -Infinity;
  stalledAt = Infinity;
  /** A deposed Cluster node keeps its sockets. It is assumed to take a term to load older data and be promoted again. */
  promotableAt = 0;
  /** Until then the lock script fails. */
  busyUntil = 0;
  private starts = 0;

  constructor(network: Network, name: string) {
    super(network, name);
    this.data = new Data(network.world);
    this.restart(0, Infinity);
  }

  get micros(): number {
    return START * 1000 + Math.floor(this.network.world.time * 1000);
  }

  /** Comes back after `downtime`, with the data that it had at `savedAt`. */
  restart(downtime: number, savedAt: number): void {
    this.resetSockets();
    this.downUntil = this.network.world.time + downtime;
    this.data = this.data.asOf(savedAt);
    this.runId = `${this.name}r${this.starts++}`;
    this.promotion = '0';
  }

  /** Takes over from a primary whose replica it was. */
  succeed(primary: Node): void {
    const { world } = this.network;
    const lag = world.random.chance(0.5) ? 0 : world.random.span(1, 100);
    this.data = primary.data.asOf(Math.max(Math.min(world.time - lag, primary.stalledAt), primary.ackedAt));
    this.promote();
    this.stalledAt = Infinity;
    primary.stalledAt = world.time;
  }

  promote(): void {
    this.promotion = `p${Math.floor(this.network.world.time * 1000)}`;
    this.isReplica = false;
  }

  demote(): void {
    this.isReplica = true;
    this.resetSockets();
  }

  publish(channel: string, message: string): void {
    for (const node of this.routing?.nodes ?? [this]) {
      if (!node.vanished) for (const socket of node.sockets) socket.message(channel, message);
    }
  }

  execute(socket: Socket, command: readonly (string | number)[]): unknown {
    const { asked } = socket;
    socket.asked = command[0] === 'asking';
    switch (command[0]) {
      case 'eval':
      case 'evalsha':
        return this.script(command, asked);
      case 'info':
        return this.hidden ? replyError('NOPERM this user has no permissions to run the info command') : this.info();
      case 'wait':
        return this.wait(socket, Number(command[1]), Number(command[2]));
      case 'cluster':
        return this.routing!.slots(this);
      case 'subscribe':
        if (!this.network.publishes) return replyError('NOPERM this user has no permissions to access one of the channels');
        return command.slice(1).map((channel) => socket.channels.add(String(channel)).size);
      case 'publish':
        return this.publish(String(command[1]), String(command[2]));
      case 'ping':
      case 'asking':
        return 'OK';
      default:
        throw new Error(`The model has no command ${command[0]}`);
    }
  }

  private info(): string {
    return (
      `run_id:${this.runId}\nmaster_replid2:${this.promotion}\nrole:${this.isReplica ? 'slave' : 'master'}\n` +
      `connected_slaves:${Number(this.hasReplica && this.stalledAt === Infinity)}\nmaxmemory_policy:noeviction`
    );
  }

  private wait(socket: Socket, wanted: number, timeout: number): number {
    const acks = Number(this.hasReplica && this.stalledAt === Infinity);
    if (acks > 0) this.ackedAt = this.network.world.time;
    if (acks < wanted) socket.block(timeout);
    return acks;
  }

  /** The library's four scripts differ in how many arguments they take. */
  private script(command: readonly (string | number)[], asked: boolean): unknown {
    const count = Number(command[2]);
    const keys = command.slice(3, 3 + count) as string[];
    const args = command.slice(3 + count) as string[];
    const redirect = this.routing?.redirect(this, keys, asked);
    if (redirect) return redirect;
    if (this.isReplica) return replyError("READONLY You can't write against a read only replica.");
    if (args.length === 0) return textOf(this.data.get(keys.at(-1)!));
    if (args.length > 1) return this.network.world.time < this.busyUntil ? replyError('BUSY Redis is busy') : runLockScript(this, keys, args);
    if (typeof args[0] === 'number') return [args[0] ? this.runId : '', textOf(this.data.get(keys.at(-1)!))];
    const request: Call = JSON.parse(args[0]!);
    if (this.used) this.leaveRoster(keys[0]!, request);
    return runRosterScript(this, keys, request);
  }

  /** The empty roster that an earlier run of the app has left. */
  private leaveRoster(home: string, { scope, identify }: Call): void {
    const [server, promotion] = identify ? [this.runId, this.promotion] : ['', ''];
    this.used = false;
    this.data.set(home, { epoch: `e${this.name}`, version: 1, since: START - 1, changedAt: START - 1, open: false, server, promotion, scope });
    this.data.set(`${home}:list`, {});
  }
}
