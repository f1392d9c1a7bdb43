import { LockUsageError } from '../../../core/api/errors.js';

/** Nothing is wrong so far: the answer is still to come. */
export class TransientError extends Error {}

/** The `credentials` function has failed, which may pass. */
export class CredentialsError extends Error {}

const MISCONFIGURED: readonly (readonly [RegExp, string])[] = [
  [/^(WRONGPASS|NOAUTH)|invalid (username-)?password/i, 'Redis refused the password. Check the username and password'],
  [/^NOPERM|can't run this command|has no permissions/, "Redis denied a command or key. Extend the user's ACL"],
  [/DB index is out of range|SELECT is not allowed/, 'Redis refused the database number. Check `db`'],
  [/unknown command .time./i, 'This server has no TIME. If it is a Sentinel, use the options `sentinels` and `name`'],
  [/cluster support disabled/, 'This server is not a Cluster. Use the `redis` option'],
  [/^(ERR )?(MOVED|ASK) /, 'This address belongs to a Cluster. Use the `cluster` option'],
  [/No such master with that name/, 'Sentinel knows no primary of that name. Check `name`'],
];

const PASSING = /READONLY|MASTERDOWN|LOADING|OOM|MISCONF|NOREPLICAS|BUSY|CLUSTERDOWN|killed/;

/** Whether Redis itself answered with this error. */
export function isReply(error: Error): boolean {
  return error.name === 'ReplyError';
}

/** The word that names a reply's error. Proxies put `ERR` before some. */
export function codeOf(error: Error): string | undefined {
  return isReply(error) ? /^(?:ERR (?=[A-Z]{3,} ))?(\w+)/.exec(error.message)?.[1] : undefined;
}

/** Whether the server has stopped being a usable primary, so that it has to be met afresh. */
export function isDemoted(error: Error): boolean {
  return isReply(error) && /READONLY|MASTERDOWN|LOADING/.test(error.message);
}

/** Whether the server does not offer a command to this user, as against being unable to run it now. */
export function isDenied(error: Error): boolean {
  return isReply(error) && /^(NOPERM|ERR) /.test(error.message);
}

/** For an error of one of our scripts. One that no passing state of the server explains will come every time. */
export function scriptFailure(error: Error): Error {
  const cause = sanitized(error);
  if (cause instanceof LockUsageError || codeOf(error) !== 'ERR' || PASSING.test(error.message)) return cause;
  return new LockUsageError(`This server cannot run the lock scripts, which need EVAL, and TIME inside it (${cause.message})`);
}

/** A copy that keeps only the message, since ioredis attaches the command, which for AUTH holds the password. */
export function sanitized(error: Error): Error {
  if (error instanceof LockUsageError || error instanceof TransientError || error instanceof CredentialsError) return error;
  const text = error.message || String((error as NodeJS.ErrnoException).code);
  const message = text.replace(/,? with args beginning with.*/s, '');
  const advice = MISCONFIGURED.find(([pattern]) => pattern.test(message))?.[1];
  return advice ? new LockUsageError(`${advice} (${message})`) : new Error(message);
}
