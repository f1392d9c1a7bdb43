import { HttpStatus, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { LockService } from 'nestjs-redis-lock';
import { Database } from '../data/database.js';
import { Refusal } from '../http/refusal.js';

/** Names both the record and its lock. They do not clash, because locks live under the module's `prefix`. */
export const accountKey = (name: string): string => `account:${name}`;

const OPEN_EXAMPLES = `for _, account in ipairs(KEYS) do redis.call('HSETNX', account, 'balance', 1000) end`;

const READ = `
  local account, token = KEYS[1], ARGV[1]
  local balance = redis.call('HGET', account, 'balance')
  if balance and token then fence(account, token) end
  return balance
`;

// Every fence is checked before any balance changes, so the write is all or nothing.
const WRITE = `
  for i, account in ipairs(KEYS) do fence(account, ARGV[i]) end
  for i, account in ipairs(KEYS) do redis.call('HSET', account, 'balance', ARGV[#KEYS + i]) end
`;

function noSuchAccount(name: string): Refusal {
  const message = `There is no account named ${JSON.stringify(name)}. Open it first, with PUT /accounts/{name}.`;
  return new Refusal(HttpStatus.NOT_FOUND, 'NO_SUCH_ACCOUNT', message);
}

/** Fences each account with the token of the lock that the caller runs under. */
@Injectable()
export class AccountsRepository implements OnApplicationBootstrap {
  constructor(
    private readonly database: Database,
    private readonly locks: LockService,
  ) {}

  /** Opens the accounts that the OpenAPI examples name. It needs no lock, because it changes no existing balance. */
  async onApplicationBootstrap(): Promise<void> {
    await this.database.run(OPEN_EXAMPLES, ['savings', 'spending'].map(accountKey));
  }

  async read(name: string): Promise<number> {
    const key = accountKey(name);
    const token = this.locks.current(key)?.tokenOf(key);
    const balance = await this.database.run<string | null>(READ, [key], token === undefined ? [] : [token]);
    if (balance === null) throw noSuchAccount(name);
    return Number(balance);
  }

  /** The caller must hold the lock of every account. */
  async write(...accounts: [name: string, balance: number][]): Promise<void> {
    const keys = accounts.map(([name]) => accountKey(name));
    const tokens = keys.map((key) => this.locks.current(key)!.tokenOf(key));
    await this.database.run(WRITE, keys, [...tokens, ...accounts.map(([, balance]) => balance)]);
  }
}
