import type { Process, World } from '../world.js';
import type { Socket } from './socket.js';

/** A machine that answers commands. */
export abstract class Host {
  readonly sockets = new Set<Socket>();
  /** Until then it refuses connections. */
  downUntil = 0;
  /** Its machine is gone, so nothing comes back from it, not even a reset. */
  vanished = false;

  constructor(
    readonly network: Network,
    readonly name: string,
  ) {
    network.hosts.set(name, this);
  }

  /** A reply, or an Error for an error reply. It may `block` the socket first. */
  abstract execute(socket: Socket, command: readonly (string | number)[]): unknown;

  resetSockets(): void {
    for (const socket of this.sockets) socket.reset();
  }
}

/** The ways between processes and hosts. As with TCP, what is sent on a broken way arrives when that has healed. */
export class Network {
  /** By host name. A URL that moves is a name that is given to another host. */
  readonly hosts = new Map<string, Host>();
  private readonly latency: number;
  private readonly obstacles: { process: Process; host: Host | undefined; until: number; way: Way | undefined; delay: number }[] = [];

  constructor(
    readonly world: World,
    /** Whether pub/sub is allowed. Without it, news travels only by heartbeat. */
    readonly publishes: boolean,
  ) {
    this.latency = world.random.span(0.2, 8);
  }

  /** Holds up what passes between a process and one host or all, in one direction or both: by `delay`, or until the end. */
  obstruct(process: Process, host: Host | undefined, ms: number, way?: Way, delay = Infinity): void {
    this.obstacles.push({ process, host, until: this.world.time + ms, way, delay });
  }

  /** When something that is sent now arrives. */
  arrival(process: Process, host: Host, way: Way): number {
    const { time, noise } = this.world;
    let leaves = time;
    for (const one of this.obstacles) {
      if (one.process !== process || (one.host ?? host) !== host || (one.way ?? way) !== way) continue;
      leaves = Math.max(leaves, Math.min(one.until, time + one.delay));
    }
    return leaves + this.latency * noise.between(0.5, 1.5);
  }
}

export type Way = 'out' | 'back';

export function replyError(message: string): Error {
  return Object.assign(new Error(message), { name: 'ReplyError' });
}
