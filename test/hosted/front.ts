import { connect, createServer, type Socket } from 'node:net';
import { LOOPBACK, reservePort } from '../../tools/port-reservation.js';
import type { TestServer } from '../support/server.js';

/** Sends a command to a real server, and resolves with its reply as it is framed. */
export type Forward = (server: TestServer, command: string[]) => Promise<string>;

/** Answers one command, whose name is in lower case, with a framed reply. */
export type Answer = (command: string[], forward: Forward) => string | Promise<string>;

export interface Front {
  readonly url: string;
  readonly port: number;
  stop(): Promise<void>;
}

export const bulk = (text: string): string => `$${text.length}\r\n${text}\r\n`;
export const failure = (text: string): string => `-${text}\r\n`;
export const unknown = (name: string): string => failure(`ERR unknown command '${name}', with args beginning with: `);

/** The keys that a script declares, or nothing for another command. */
export function keysOf([name, , count, ...rest]: string[]): string[] | undefined {
  return name!.startsWith('eval') ? rest.slice(0, Number(count)) : undefined;
}

/** A proxy that reads commands, as managed services put in front of their servers. It passes each on at once, and replies in order. */
export async function startFront(answer: Answer): Promise<Front> {
  const { port, release } = await reservePort();
  const sockets = new Set<Socket>();
  const track = (socket: Socket): Socket => {
    sockets.add(socket);
    return socket.setNoDelay().setEncoding('latin1').on('error', () => {}).on('close', () => sockets.delete(socket));
  };
  const listener = createServer((client) => {
    const upstreams = new Map<TestServer, (command: string[]) => Promise<string>>();
    const forward: Forward = (server, command) => {
      if (!upstreams.has(server)) upstreams.set(server, relay(track(connect(server.port, server.host)), client));
      return upstreams.get(server)!(command);
    };
    let turn: Promise<unknown> = Promise.resolve();
    onFrames(track(client), (_frame, [name, ...rest]) => {
      if (client.destroyed) return;
      const reply = answer([name!.toLowerCase(), ...rest], forward);
      turn = turn.then(async () => client.write(await reply, 'latin1'));
    });
  });
  await new Promise<void>((listening) => listener.listen(port, LOOPBACK, listening));
  const stop = async (): Promise<void> => {
    for (const socket of sockets) socket.destroy();
    await new Promise((closed) => listener.close(closed));
    await release();
  };
  return { url: `redis://${LOOPBACK}:${port}`, port, stop };
}

/** What the server sends unasked, such as a published message, goes straight to the client. */
function relay(upstream: Socket, client: Socket): (command: string[]) => Promise<string> {
  const waiting: ((frame: string) => void)[] = [];
  client.on('close', () => upstream.destroy());
  onFrames(upstream, (frame) => (waiting.length > 0 ? waiting.shift()!(frame) : client.write(frame, 'latin1')));
  return (command) => {
    upstream.write(`*${command.length}\r\n${command.map(bulk).join('')}`, 'latin1');
    return new Promise((resolve) => waiting.push(resolve));
  };
}

function onFrames(socket: Socket, receive: (frame: string, strings: string[]) => void): void {
  let buffer = '';
  socket.on('data', (chunk: string) => {
    buffer += chunk;
    for (;;) {
      const strings: string[] = [];
      const end = skipFrame(buffer, 0, strings);
      if (end > buffer.length) return;
      receive(buffer.slice(0, end), strings);
      buffer = buffer.slice(end);
    }
  });
}

/** Where the frame at `start` ends, which is past the text if it is incomplete. Collects its bulk strings. */
function skipFrame(text: string, start: number, strings: string[]): number {
  const lineEnd = text.indexOf('\r\n', start);
  if (lineEnd < 0) return Infinity;
  const size = Number(text.slice(start + 1, lineEnd));
  let end = lineEnd + 2;
  if (text[start] === '$' && size >= 0) {
    strings.push(text.slice(end, end + size));
    return end + size + 2;
  }
  for (let item = 0; text[start] === '*' && item < size; item++) end = skipFrame(text, end, strings);
  return end;
}
