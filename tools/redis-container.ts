import { GenericContainer } from 'testcontainers';
import { LOOPBACK } from './port-reservation.js';

class LoopbackRedisContainer extends GenericContainer {
  constructor(port: number) {
    super('redis:7-alpine');
    this.withExposedPorts(6379);
    // Docker publishes on every interface unless it is given an address, and testcontainers has no setter for one.
    this.hostConfig.PortBindings = { '6379/tcp': [{ HostIp: LOOPBACK, HostPort: String(port) }] };
  }
}

/** Runs Redis in Docker and returns the function that stops it. Testcontainers removes it if this process dies. */
export async function startContainer(port: number, args: string[]): Promise<() => Promise<unknown>> {
  const container = await new LoopbackRedisContainer(port).withCommand(['redis-server', '--save', '', ...args]).start();
  return () => container.stop();
}
