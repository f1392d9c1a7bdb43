import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Address } from '../contenders/contender.js';
import { now } from '../harness/clock.js';
import { serve } from '../harness/serve.js';

/** The longest nap, in ms. Data that arrives during one is noticed only after it. */
const NAP = 0.05;

const napper = new Int32Array(new SharedArrayBuffer(4));
const inFlight: { readonly due: number; readonly to: Socket; readonly chunk: Buffer }[] = [];

/** Timers count whole milliseconds, and spinning would take a core from the contenders. So this takes short naps. */
function deliver(): void {
  while (inFlight[0] && inFlight[0].due <= now()) {
    const { to, chunk } = inFlight.shift()!;
    to.write(chunk);
  }
  if (!inFlight[0]) return;
  Atomics.wait(napper, 0, 0, Math.min(NAP, inFlight[0].due - now()));
  setImmediate(deliver);
}

function forward(from: Socket, to: Socket, delay: number): void {
  from.on('data', (chunk: Buffer) => inFlight.push({ due: now() + delay, to, chunk }) === 1 && setImmediate(deliver));
  from.on('error', () => to.destroy()).on('close', () => to.destroy());
}

const api = {
  /** Forwards to `upstream`, `delay` ms late in each direction. */
  async listen(upstream: Address, delay: number): Promise<Address> {
    const server = createServer({ noDelay: true }, (client) => {
      const redis = connect({ ...upstream, noDelay: true });
      forward(client, redis, delay);
      forward(redis, client, delay);
    });
    await once(server.listen(0, upstream.host), 'listening');
    return { host: upstream.host, port: (server.address() as AddressInfo).port };
  },
};

export type ProxyWorker = typeof api;

serve(api);
