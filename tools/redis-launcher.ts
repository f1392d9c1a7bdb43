import { LOOPBACK, type PortReservation, reservePort } from './port-reservation.js';
import { RedisProcess } from './redis-process.js';
import { redisSource } from './redis-source.js';

export interface RedisOptions {
  /** Default: a free port. */
  port?: number;
  /** More arguments for redis-server, such as `['--maxmemory', '10mb']`. */
  args?: string[];
}

export interface RedisServer {
  readonly port: number;
  readonly url: string;
  stop(): Promise<void>;
}

/** Starts an empty Redis on loopback, with no persistence. It ends with this process at the latest. */
export async function startRedis({ port, args = [] }: RedisOptions = {}): Promise<RedisServer> {
  const source = redisSource();
  const reservation = port === undefined ? await reservePort() : { port, release: () => {} };
  if (source === 'docker') return startInDocker(reservation, args);

  const server = new RedisProcess(source, reservation, args);
  try {
    await server.start();
    return server;
  } catch (error) {
    await server.stop();
    throw error;
  }
}

async function startInDocker({ port, release }: PortReservation, args: string[]): Promise<RedisServer> {
  const { startContainer } = await import('./redis-container.js');
  const stop = await startContainer(port, args).finally(release);
  return { port, url: `redis://${LOOPBACK}:${port}`, stop: async () => void (await stop()) };
}
