import { LockUsageError } from '../../../core/api/errors.js';

/** Nothing is wrong so far: the answer is still to come. */
export class TransientError extends Error {}

const MISCONFIGURED: readonly (readonly [RegExp, string])[] = [
  [/^(WRONGPASS|NOAUTH)|invalid password/i, 'Redis refused the password. Check the username and password'],
  [/^NOPERM|can't run this command|has no permissions/, "Redis denied a command or key. Extend the user's ACL"],
  [/DB index is out of range|SELECT is not allowed/, 'Redis refused the database number. Check `db`'],
  [/unknown command .time./i, 'This server has no TIME. If it is a Sentinel, use the options `sentinels` and `name`'],
  [/cluster support disabled/, 'This server is not a Cluster. Use the `redis` option'],
  [/No such master with that name/, 'Sentinel knows no primary of that name. Check `name`'],
];

/** Whether Redis itself answered with this error. */
export function isReply(error: Error): boolean {
  return error.name === 'ReplyError';
}

/** Whether the server does not offer a command to this user, as against being unable to run it now. */
export function isDenied(error: Error): boolean {
  return isReply(error) && /^(NOPERM|ERR) /.test(error.message);
}

/** A copy that keeps only the message, since ioredis attaches the command, which for AUTH holds the password. */
export function sanitized(error: Error): Error {
  if (error instanceof LockUsageError || error instanceof TransientError) return error;
  const text = error.message || String((error as NodeJS.ErrnoException).code);
  const message = text.replace(/,? with args beginning with.*/s, '');
  const advice = MISCONFIGURED.find(([pattern]) => pattern.test(message))?.[1];
  return advice ? new LockUsageError(`${advice} (${message})`) : new Error(message);
}
