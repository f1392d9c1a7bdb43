import { connect, type Socket } from 'node:net';
import type { Address } from '../contenders/contender.js';

/** An answer other than 2xx. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    body: string,
  ) {
    super(`HTTP ${status} ${body}`);
  }
}

/** One request at a time on a kept-alive socket. node:http would take as much CPU as the server under test. */
export class HttpConnection {
  private readonly socket: Socket;
  private received = '';
  private settle: (error?: Error) => void = () => undefined;

  constructor(private readonly address: Address) {
    this.socket = connect({ ...address, noDelay: true }).setEncoding('latin1');
    this.socket.on('data', (chunk: string) => this.receive(chunk)).on('error', (error) => this.settle(error));
  }

  request(method: 'GET' | 'POST', path: string, json = ''): Promise<void> {
    const content = json && `Content-Type: application/json\r\nContent-Length: ${Buffer.byteLength(json)}\r\n`;
    this.socket.write(`${method} ${path} HTTP/1.1\r\nHost: ${this.address.host}\r\n${content}\r\n${json}`);
    return new Promise((resolve, reject) => (this.settle = (error) => (error ? reject(error) : resolve())));
  }

  close(): void {
    this.socket.destroy();
  }

  private receive(chunk: string): void {
    this.received += chunk;
    const head = /^HTTP\/1\.1 (\d+).*?content-length: (\d+).*?\r\n\r\n/is.exec(this.received);
    if (!head || this.received.length < head[0].length + Number(head[2])) return;
    const status = Number(head[1]);
    const body = this.received.slice(head[0].length);
    this.received = '';
    this.settle(status < 300 ? undefined : new HttpError(status, body));
  }
}
