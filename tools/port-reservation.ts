import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// These ports and their Cluster bus ports lie below the range that the kernel hands out, so no outgoing connection
// takes the port of a server that is restarting.
const FIRST_PORT = 11_000;
const PORT_COUNT = 9_000;
const CLUSTER_BUS_OFFSET = 10_000;
const ATTEMPTS = 100;

export interface PortReservation {
  readonly port: number;
  release(): void;
}

/** Picks a free TCP port, and keeps other processes from picking it by holding the UDP port of the same number. */
export async function reservePort(): Promise<PortReservation> {
  let cause: unknown;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    const claim = createSocket('udp4').unref();
    try {
      await once(claim.bind({ port, address: LOOPBACK, exclusive: true }), 'listening');
      await assertFree(port);
      await assertFree(port + CLUSTER_BUS_OFFSET);
      return { port, release: () => void claim.close() };
    } catch (error) {
      claim.close();
      cause = error;
    }
  }
  throw new Error(`Found no free port on ${LOOPBACK} in ${ATTEMPTS} attempts`, { cause });
}

async function assertFree(port: number): Promise<void> {
  const probe = createServer();
  await once(probe.listen({ port, host: LOOPBACK, exclusive: true }), 'listening');
  await once(probe.close(), 'close');
}
