import type { Redis } from 'ioredis';
import { LockUsageError } from '../../../core/api/errors.js';
import { systemClock } from '../../../core/runtime/clock.js';
import { detached } from '../../../core/runtime/detached.js';
import { CREDENTIALS_PATIENCE, CREDENTIALS_TIMEOUT } from '../../../core/store/timing.js';
import { CredentialsError } from './redis-error.js';

export interface Credentials {
  readonly username?: string;
  readonly password: string;
}

/** Where a connection gets a password that can change. */
export interface Login {
  /** A connection that is `hurried` would rather have an earlier answer than a late one, or none. */
  current(hurried: boolean): Promise<Partial<Credentials>>;
}

/** Asks the `credentials` option. Connections that open together share one call. */
export class CredentialsProvider implements Login {
  readonly #provide: () => Credentials | PromiseLike<Credentials>;
  #asking: Promise<Credentials> | undefined;
  #last: Credentials | undefined;

  constructor(provide: () => Credentials | PromiseLike<Credentials>) {
    this.#provide = provide;
  }

  current(hurried: boolean): Promise<Credentials> {
    const asking = (this.#asking ??= within(CREDENTIALS_TIMEOUT, detached(() => this.ask())).finally(() => (this.#asking = undefined)));
    return hurried && this.#last ? within(CREDENTIALS_PATIENCE, asking).catch(() => this.#last!) : asking;
  }

  private async ask(): Promise<Credentials> {
    const provide = this.#provide;
    let given: Credentials | undefined;
    try {
      given = await provide();
    } catch (error) {
      // The message and the properties of that error may hold a secret, such as the request to a vault.
      const name = /^[A-Za-z]*(Error|Exception)$/.exec((error as Error | undefined)?.name ?? '')?.[0] ?? 'an error';
      throw new CredentialsError(`the credentials function threw ${name}, whose text is left out in case it holds a secret`);
    }
    const { username, password } = given ?? {};
    if (typeof password !== 'string' || password === '' || typeof (username ?? '') !== 'string') {
      throw new LockUsageError('credentials must return { password } or { username, password }, as strings that are not empty');
    }
    return (this.#last = { username, password });
  }
}

function within(ms: number, answer: Promise<Credentials>): Promise<Credentials> {
  return new Promise((resolve, reject) => {
    const timeout = systemClock.setTimeout(() => reject(new CredentialsError(`the credentials function gave no answer for ${ms} ms`)), ms);
    timeout.unref();
    void answer.then(resolve, reject).finally(() => timeout.cancel());
  });
}

/** Sends AUTH. A refusal leaves the socket logged in as it was. */
export async function authenticate(socket: Redis, { username, password }: Partial<Credentials>): Promise<void> {
  await socket.call('auth', ...(username ? [username] : []), password ?? '').catch(({ message }: Error) => {
    // As in ioredis, a password is no fault on a server that has none.
    if (/no password is set|without any password configured/.test(message)) return;
    throw new Error(password ? message.replaceAll(password, '***') : message);
  });
}
