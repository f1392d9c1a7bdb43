import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { LOOPBACK } from '../../tools/port-reservation.js';
import { type Direction, type Flow, ProxyLink } from './proxy-link.js';

/** A TCP proxy in front of a server on loopback. Each fault lasts until `heal()`, and also meets new connections. */
export class FaultProxy {
  readonly host = LOOPBACK;
  port = 0;
  /** Connections accepted so far. */
  accepted = 0;
  /** What INFO answers here, in place of the server's own text. The user needs ECHO. */
  info: string | undefined;
  private readonly links = new Set<ProxyLink>();
  private readonly listener = createServer({ noDelay: true, allowHalfOpen: true }, (client) => this.accept(client));
  private flows: Record<Direction, Flow> = { requests: 'pass', replies: 'pass' };
  private latency = 0;
  private isRefusing = false;
  private traffic?: Record<Direction, string>;

  /** `targetPort` may be changed, as a managed service moves its endpoint to a new primary. */
  constructor(public targetPort: number) {}

  get url(): string {
    return `redis://${this.host}:${this.port}`;
  }

  /** Connections open now. */
  get connections(): number {
    return this.links.size;
  }

  async listen(): Promise<this> {
    await once(this.listener.listen(0, this.host), 'listening');
    this.port = (this.listener.address() as AddressInfo).port;
    return this;
  }

  /** Closes the open connections, once. Whatever they held back is lost. */
  cut(): void {
    for (const link of this.links) link.destroy();
  }

  /** Closes the open connections, and resets new ones. */
  refuse(): void {
    this.isRefusing = true;
    this.cut();
  }

  /** Swallows everything, closes included. A connection that it meets stays half-open, even after `heal()`. */
  blackHole(): void {
    this.setFlows({ requests: 'drop', replies: 'drop' });
  }

  /** Commands run, but their replies vanish. A connection that it meets never gets a reply again. */
  dropReplies(): void {
    this.setFlows({ replies: 'drop' });
  }

  /** Holds both directions back, and loses no byte. */
  pause(): void {
    this.setFlows({ requests: 'hold', replies: 'hold' });
  }

  /** Holds requests back. They reach the server on `heal()`, even if their client has hung up by then. */
  holdRequests(): void {
    this.setFlows({ requests: 'hold' });
  }

  holdReplies(): void {
    this.setFlows({ replies: 'hold' });
  }

  /** Adds this many milliseconds in each direction. */
  delay(latency: number): void {
    this.latency = latency;
    this.setFlows({});
  }

  /** Hangs up on the clients but keeps their held requests, so that those arrive on `heal()`, after their retries. */
  strandRequests(): void {
    for (const link of this.links) link.hangUpOnClient();
    this.flows = { requests: 'pass', replies: 'pass' };
  }

  /** Ends every fault, and delivers what was held back. */
  heal(): void {
    this.isRefusing = false;
    this.latency = 0;
    this.setFlows({ requests: 'pass', replies: 'pass' });
  }

  /** Starts a new recording, which grows with all that arrives at the proxy, delivered or not. */
  record(): Readonly<Record<Direction, string>> {
    return (this.traffic = { requests: '', replies: '' });
  }

  async stop(): Promise<void> {
    this.cut();
    await new Promise((resolve) => this.listener.close(resolve));
  }

  private setFlows(flows: Partial<Record<Direction, Flow>>): void {
    Object.assign(this.flows, flows);
    for (const link of this.links) link.configure(this.flows, this.latency);
  }

  private rewrite(request: Buffer): Buffer {
    const { info } = this;
    if (info === undefined) return request;
    const echo = `*2\r\n$4\r\necho\r\n$${info.length}\r\n${info}\r\n`;
    return Buffer.from(request.toString('latin1').replaceAll('*1\r\n$4\r\ninfo\r\n', () => echo), 'latin1');
  }

  private accept(client: Socket): void {
    if (this.isRefusing) return void client.resetAndDestroy();
    this.accepted++;
    const server = connect({ host: LOOPBACK, port: this.targetPort, noDelay: true, allowHalfOpen: true });
    const link = new ProxyLink(client, server, () => this.links.delete(link), (bytes) => this.rewrite(bytes));
    link.configure(this.flows, this.latency);
    this.links.add(link);
    client.on('data', (bytes) => this.traffic && (this.traffic.requests += bytes.toString()));
    server.on('data', (bytes) => this.traffic && (this.traffic.replies += bytes.toString()));
  }
}

export function startProxy(target: { port: number }): Promise<FaultProxy> {
  return new FaultProxy(target.port).listen();
}
