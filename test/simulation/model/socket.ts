import type { Process } from '../world.js';
import type { Host, Network } from './network.js';

type Command = readonly (string | number)[];
type Listener = (...args: any[]) => void;

interface Exchange {
  readonly command: Command;
  readonly resolve: (reply: any) => void;
  readonly reject: (error: Error) => void;
  reply?: unknown;
}

/** Stands in for ioredis's `Command`. */
export class FramedCommand {
  resolve!: (reply: unknown) => void;
  reject!: (error: Error) => void;
  readonly promise = new Promise((resolve, reject) => Object.assign(this, { resolve, reject }));

  constructor(private readonly name: string) {}

  toWritable(): string {
    return `*1\r\n$${this.name.length}\r\n${this.name}\r\n`;
  }
}

/** The commands in a text of the protocol. No argument here has a line break of the protocol in it. */
function commandsIn(text: string): Command[] {
  const lines = text.split('\r\n');
  const commands: Command[] = [];
  for (let at = 0, end; at < lines.length - 1; at = end) {
    end = at + 1 + 2 * Number(lines[at]!.slice(1));
    commands.push(lines.slice(at + 1, end).filter((_, index) => index % 2 === 1));
  }
  return commands;
}

/** Stands in for an ioredis client: one ordered connection. The commands of one task travel together. */
export class Socket {
  readonly stream = {
    writable: true,
    write: (text: string): void => this.pair(commandsIn(text), []),
    cork(): void {},
    uncork(): void {},
    on(): void {},
  };
  readonly channels = new Set<string>();
  /** Whether the last command was ASKING. */
  asked = false;
  private readonly process: Process;
  private readonly host: Host;
  private readonly listeners: Record<string, Listener> = {};
  private readonly pending = new Set<Exchange>();
  private readonly written: Command[] = [];
  private readonly expecting: FramedCommand[] = [];
  private packet: Exchange[] | undefined;
  private packetAt = 0;
  private outAt = 0;
  private backAt = 0;
  private closed = false;
  private accepted = false;

  constructor(
    private readonly network: Network,
    readonly options: { readonly host?: string },
  ) {
    this.process = network.world.current!;
    this.host = network.hosts.get(options.host!)!;
  }

  on(event: string, listener: Listener): this {
    this.listeners[event] = listener;
    return this;
  }

  connect = (): Promise<unknown> => this.call('connect');
  info = (): Promise<unknown> => this.call('info');
  ping = (): Promise<unknown> => this.call('ping');
  wait = (...args: number[]): Promise<unknown> => this.call('wait', ...args);
  eval = (...args: Command): Promise<unknown> => this.call('eval', ...args);
  scan = (): Promise<unknown> => Promise.resolve(['0', []]);
  get = (): Promise<unknown> => Promise.resolve(null);
  publish = (...args: string[]): Promise<unknown> => this.call('publish', ...args);
  subscribe = (...args: string[]): Promise<unknown> => this.call('subscribe', ...args);

  sendCommand(command: FramedCommand, stream: { write(text: string): void } = this.stream): Promise<unknown> {
    stream.write(command.toWritable());
    this.pair([], [command]);
    return command.promise;
  }

  call(...command: Command): Promise<unknown> {
    return new Promise((resolve, reject) => this.send({ command, resolve, reject }));
  }

  /** What has been written still arrives. */
  disconnect(): void {
    this.closed = true;
    this.channels.clear();
    for (const { reject } of this.pending) reject(new Error('Connection is closed.'));
    this.pending.clear();
  }

  /** The host closes the connection. */
  reset(): void {
    this.host.sockets.delete(this);
    this.deliver(() => {
      this.listeners.close?.();
      this.disconnect();
    });
  }

  /** The host keeps its next reply back for this long. */
  block(ms: number): void {
    this.backAt = Math.max(this.backAt, this.network.world.time + ms);
  }

  message(channel: string, text: string): void {
    if (this.channels.has(channel)) this.deliver(() => this.listeners.message?.(channel, text));
  }

  /** A command travels once its text is written and its reply is expected, in either order. */
  private pair(commands: Command[], expectations: FramedCommand[]): void {
    const { written, expecting } = this;
    written.push(...commands);
    expecting.push(...expectations);
    while (written.length > 0 && expecting.length > 0) {
      const { resolve, reject } = expecting.shift()!;
      this.send({ command: written.shift()!, resolve, reject });
    }
  }

  private send(exchange: Exchange): void {
    if (this.closed) return exchange.reject(new Error('Connection is closed.'));
    const { network, process, host } = this;
    const { world } = network;
    if (!this.packet || this.packetAt !== world.time) {
      const packet = (this.packet = []);
      this.packetAt = world.time;
      world.at((this.outAt = Math.max(this.outAt, network.arrival(process, host, 'out'))), () => this.serve(packet));
    }
    this.pending.add(exchange);
    this.packet.push(exchange);
  }

  private serve(packet: Exchange[]): void {
    const { host } = this;
    const { world } = this.network;
    if (host.vanished) return;
    if (!this.accepted && world.time >= host.downUntil) host.sockets.add(this);
    this.accepted = true;
    if (!host.sockets.has(this)) return this.reset();
    for (const exchange of packet) {
      exchange.reply = exchange.command[0] === 'connect' ? 'OK' : host.execute(this, exchange.command);
      if (world.trace) world.log(`  ${this.process.name}>${host.name} ${describe(exchange)}`);
    }
    this.deliver(() => {
      for (const exchange of packet) {
        this.pending.delete(exchange);
        if (exchange.reply instanceof Error) exchange.reject(exchange.reply);
        else exchange.resolve(exchange.reply);
      }
    });
  }

  private deliver(run: () => void): void {
    const { network, process } = this;
    if (this.closed) return;
    this.backAt = Math.max(this.backAt, network.arrival(process, this.host, 'back'));
    network.world.at(this.backAt, () => this.closed || run(), process);
  }
}

function describe({ command, reply }: Exchange): string {
  const words = String(command[0]).startsWith('eval') ? command.slice(3) : command;
  return `${words.join(' ')} => ${reply instanceof Error ? reply.message : String(reply)}`.replace(/\s+/g, ' ').replaceAll('"', '');
}
