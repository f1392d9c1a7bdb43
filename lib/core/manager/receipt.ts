import { hash, randomUUID } from 'node:crypto';
import { LockUsageError, type LockKey } from '../api/errors.js';
import { checkKey } from '../api/lock-key.js';
import type { Kind } from '../store/lock-store.js';

/** A lock on its way from one holder to the next. */
export interface Transit {
  readonly key: LockKey;
  readonly kind: Kind;
  readonly permits: number;
  /** What the store keeps: a hash of the whole receipt, so that reading Redis gives nobody the lock. */
  readonly ticket: string;
}

/** Above the receipt for the most keys of the greatest length, all escaped. */
const MAX_LENGTH = 40_000_000;

const SHAPE = /^nrl1\.([\w-]+)\.([\w-]{8})$/;

/** `nrl1.<the lock and a secret>.<checksum>`, in characters that a URL can carry. */
export function writeReceipt(key: LockKey, kind: Kind, permits: number): { receipt: string; ticket: string } {
  const body = Buffer.from(JSON.stringify([randomUUID(), key, kind, permits])).toString('base64url');
  const { checksum, ticket } = digest(body);
  return { receipt: `nrl1.${body}.${checksum}`, ticket };
}

/** No error shows the value, since a receipt is a secret. */
export function readReceipt(receipt: unknown): Transit {
  if (typeof receipt !== 'string') {
    throw new LockUsageError(`A receipt must be the string that handOver() resolved with, but got a value of type ${typeof receipt}`);
  }
  try {
    const [, body, given] = SHAPE.exec(receipt.length <= MAX_LENGTH ? receipt.trim() : '')!;
    const { checksum, ticket } = digest(body!);
    const [, key, kind, permits] = JSON.parse(Buffer.from(body!, 'base64url').toString()) as [string, unknown, Kind, number];
    checkKey(key);
    const isKind = kind === 'write' || kind === 'read' || (Number.isSafeInteger(kind) && kind > 0);
    if (checksum === given && isKind && Number.isSafeInteger(permits) && permits > 0) return { key, kind, permits, ticket };
  } catch {
    // Every way of being malformed has the same remedy.
  }
  throw new LockUsageError('This receipt is malformed: it was cut or altered. Pass on exactly what handOver() resolved with');
}

function digest(body: string): { checksum: string; ticket: string } {
  const text = hash('sha256', body, 'base64url');
  return { checksum: text.slice(0, 8), ticket: text.slice(8, 30) };
}
