import { Redis, type RedisOptions } from 'ioredis';
import { detached } from '../../../core/runtime/detached.js';
import { systemClock } from '../../../core/runtime/clock.js';
import { DIAL_TIMEOUT } from '../../../core/store/timing.js';
import { Connector } from './connector.js';
import { authenticate, type Login } from './credentials.js';
import { isReply, sanitized } from './redis-error.js';

/** One socket and nothing else: a command is written once, now, or not at all. */
const BARE = {
  lazyConnect: true,
  protocol: 2,
  keyPrefix: '',
  retryStrategy: null,
  reconnectOnError: null,
  enableOfflineQueue: false,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  disableClientInfo: true,
  stringNumbers: false,
  replyMapping: 'legacy',
  maintNotifications: 'disabled',
  readOnly: false,
  monitor: false,
  // These are sent once the socket is open, so that nobody is asked for a password while Redis is down.
  username: undefined,
  password: undefined,
  db: 0,
  connectionName: undefined,
} as const;

/** Where and how to connect. */
export interface Target extends RedisOptions {
  /** Comes before `username` and `password`. */
  readonly login?: Login;
  /** Uses `login` only if the server asks for a password. */
  readonly loginOnDemand?: boolean;
  /** Gives the whole target, where that takes a name server. */
  readonly locate?: () => Promise<Target>;
}

/** One attempt to connect, and then the socket that it has opened. */
export class Dial {
  /** Called once, when the socket fails or is aborted. */
  onEnd: ((error: Error) => void) | undefined;
  /** Whether it has logged in with a password that can change or expire. */
  expires = false;
  #socket: Redis | undefined;
  #target: Target;
  private ended = false;

  /** A `hurried` one does not depend on `credentials` answering. */
  constructor(
    target: Target,
    private readonly hurried = false,
  ) {
    this.#target = target;
  }

  /** Connects, and runs `greet` on the socket. It rejects with an error that holds no secret. */
  open<T>(greet: (socket: Redis) => Promise<T>): Promise<T> {
    const timeout = systemClock.setTimeout(() => this.abort(new Error(`Redis gave no answer for ${DIAL_TIMEOUT} ms`)), DIAL_TIMEOUT);
    return new Promise<T>((resolve, reject) => {
      this.onEnd = reject;
      detached(() => this.connect()).then(greet).then(resolve, (error: Error) => this.abort(error));
    }).finally(() => timeout.cancel());
  }

  abort(cause = new Error('the connection to Redis was closed')): void {
    if (this.ended) return;
    this.ended = true;
    // ioredis listens for one error only, and a TLS handshake that is cut short can give two.
    this.#socket?.stream?.on('error', () => {});
    this.#socket?.disconnect();
    this.onEnd?.(sanitized(cause));
  }

  /** Sends AUTH again, with the current password. */
  async reauthenticate(): Promise<void> {
    await authenticate(this.#socket!, await this.credentials());
  }

  private async credentials(): Promise<Pick<Target, 'username' | 'password'>> {
    const target = this.#target;
    const { username, password } = (await target.login?.current(this.hurried)) ?? target;
    return { username: username || target.username, password };
  }

  private async connect(): Promise<Redis> {
    const target = (this.#target = (await this.#target.locate?.()) ?? this.#target);
    if (this.ended) throw new Error('the attempt was given up');
    const socket = (this.#socket = new Redis({ Connector, ...target, ...BARE } as RedisOptions as {}));
    socket.on('error', (error: Error) => this.abort(error)).on('close', () => this.abort());
    await socket.connect();
    if (target.loginOnDemand && !(await socket.ping().then(() => false, isReply))) return socket;
    const credentials = await this.credentials();
    this.expires = Boolean(target.login && credentials.password);
    await Promise.all([
      (credentials.username || credentials.password) && authenticate(socket, credentials),
      Number(target.db) > 0 && socket.select(Number(target.db)),
      target.connectionName && socket.client('SETNAME', target.connectionName).catch(() => {}),
    ]);
    return socket;
  }
}
