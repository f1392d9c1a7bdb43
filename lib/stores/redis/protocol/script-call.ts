import { createHash } from 'node:crypto';
import { Command } from 'ioredis';
import { LOCK_SCRIPT, SETTINGS } from './lock.lua.js';

const headerOf = (bytes: number): string => `$${bytes}\r\n`;
const HEADERS = Array.from({ length: 128 }, (_, bytes) => headerOf(bytes));

function header(bytes: number): string {
  return bytes < HEADERS.length ? HEADERS[bytes]! : headerOf(bytes);
}

/** One argument, as the protocol frames it. */
export function bulk(text: string): string {
  return header(Buffer.byteLength(text)) + text + '\r\n';
}

/** The same for ASCII, whose length needs no counting. */
export function asciiBulk(text: string): string {
  return header(text.length) + text + '\r\n';
}

/** The keys of these operations, framed. Nearly all keys are ASCII, so their bytes are counted only once, together. */
export function bulkKeys(operations: readonly { readonly key: string }[]): string {
  let framed = '';
  for (const { key } of operations) framed += asciiBulk(key);
  return Buffer.byteLength(framed) === framed.length ? framed : operations.map(({ key }) => bulk(key)).join('');
}

const BY_HASH = bulk('evalsha') + bulk(createHash('sha1').update(LOCK_SCRIPT).digest('hex'));
const BY_SOURCE = bulk('eval') + bulk(LOCK_SCRIPT);
const NO_ARGUMENTS: never[] = [];

/** A whole call of the lock script. ioredis's own work on each argument was a tenth of a lock. */
export function frameCall(withSource: boolean, operations: number, keys: number, framedArguments: string): string {
  const script = withSource ? BY_SOURCE : BY_HASH;
  return `*${3 + SETTINGS + keys + 2 * operations}\r\n${script}${asciiBulk(`${keys}`)}${framedArguments}`;
}

/**
 * Awaits the reply to a call of the lock script that has been written ahead. It does not keep the text, because every
 * command of ioredis survives into the old generation, with all that it holds.
 */
export class ScriptCall extends Command {
  /** Set once the call has ended. Its promise then resolves, even for an error, so that most calls need no listener. */
  outcome: unknown;

  constructor(withSource: boolean) {
    super(withSource ? 'eval' : 'evalsha', NO_ARGUMENTS);
    const { resolve } = this;
    this.resolve = this.reject = (outcome: unknown) => resolve((this.outcome = outcome));
  }

  /** Spares each reply ioredis's search for a transformer, of which scripts have none. */
  override transformReply(reply: Buffer): Buffer {
    return reply;
  }

  override toWritable(): string {
    return '';
  }
}
