import { connect, type OnReadOpts, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';
import { AbstractConnector, type RedisOptions } from 'ioredis';

const READ_SIZE = 16_384;

/**
 * Opens a socket for ioredis that reads into one buffer. An ordinary socket allocates 64 KiB for every reply and passes
 * it through a stream, which is a tenth of the work for a lone caller.
 */
export class Connector extends AbstractConnector {
  readonly #options: RedisOptions;

  constructor(options: unknown) {
    super(0);
    this.#options = options as RedisOptions;
  }

  async connect(): Promise<Socket> {
    const { path, host, port, family, tls } = this.#options;
    const onread: OnReadOpts = {
      buffer: Buffer.allocUnsafeSlow(READ_SIZE),
      callback(length, buffer) {
        // A copy, since ioredis keeps parts of it until the next read and beyond.
        socket.emit('data', Buffer.copyBytesFrom(buffer, 0, length));
        return true;
      },
    };
    const options = { ...(path ? { path } : { host, port: port!, family }), onread };
    // ioredis has replaced the name of a TLS profile with its settings.
    const socket: Socket = tls ? connectTls({ ...options, ...(tls as ConnectionOptions) }) : connect(options);
    socket.once('error', (error) => (this.firstError = error));
    return (this.stream = socket);
  }
}
