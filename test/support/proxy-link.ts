import type { Socket } from 'node:net';

export type Direction = 'requests' | 'replies';
export type Flow = 'pass' | 'hold' | 'drop';

/** One direction of a connection. The close travels in order behind the bytes. */
class Lane {
  private flow: Flow = 'pass';
  private latency = 0;
  private readonly queue: { bytes: Buffer | 'close'; due: number }[] = [];
  private timer?: NodeJS.Timeout;

  constructor(
    from: Socket,
    private readonly to: Socket,
    rewrite = (bytes: Buffer): Buffer => bytes,
  ) {
    from.on('data', (bytes) => this.push(rewrite(bytes)));
    from.on('end', () => this.push('close'));
    from.on('close', () => this.push('close'));
    // A reset is followed by 'close', which is passed on.
    from.on('error', () => {});
  }

  configure(flow: Flow, latency: number): void {
    // TCP never delivers a stream with a gap in it, so a lane that has begun to drop goes on dropping.
    if (this.flow !== 'drop') this.flow = flow;
    this.latency = latency;
    this.drain();
  }

  private push(bytes: Buffer | 'close'): void {
    if (this.flow === 'drop') return;
    this.queue.push({ bytes, due: performance.now() + this.latency });
    this.drain();
  }

  private drain(): void {
    clearTimeout(this.timer);
    while (this.flow === 'pass' && this.queue[0]) {
      const early = this.queue[0].due - performance.now();
      if (early > 0) return void (this.timer = setTimeout(() => this.drain(), early).unref());
      const { bytes } = this.queue.shift()!;
      if (bytes === 'close') this.to.end();
      else if (this.to.writable) this.to.write(bytes);
    }
  }
}

/** One proxied connection. */
export class ProxyLink {
  private readonly lanes: Record<Direction, Lane>;

  constructor(
    private readonly client: Socket,
    private readonly server: Socket,
    onClosed: () => void,
    rewrite: (request: Buffer) => Buffer,
  ) {
    this.lanes = { requests: new Lane(client, server, rewrite), replies: new Lane(server, client) };
    for (const socket of [client, server]) socket.on('close', () => client.destroyed && server.destroyed && onClosed());
  }

  configure(flows: Record<Direction, Flow>, latency: number): void {
    this.lanes.requests.configure(flows.requests, latency);
    this.lanes.replies.configure(flows.replies, latency);
  }

  hangUpOnClient(): void {
    this.client.destroy();
  }

  destroy(): void {
    this.client.destroy();
    this.server.destroy();
  }
}
