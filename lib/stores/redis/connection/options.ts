import type { RedisOptions } from 'ioredis';
import { LockUsageError } from '../../../core/api/errors.js';
import type { Address } from '../topology/topology.js';

/** Leaves out what an unset variable gives, so that it erases nothing. */
export function withoutBlanks<T extends object>(options: T | undefined): T {
  return Object.fromEntries(Object.entries(options ?? {}).filter(([, value]) => value != null && value !== '')) as T;
}

/** A port alone means this machine. A host that is there but empty is a setting that failed to load. */
export function addressOf(options: Pick<RedisOptions, 'host' | 'port'>, option: string, usualPort = 6379): Address {
  const host = options?.port && !('host' in options) ? 'localhost' : options?.host;
  if (typeof host !== 'string' || host.trim() === '' || host.includes('/')) {
    throw new LockUsageError(`${option} needs a host name. A URL goes in place of the whole object`);
  }
  const port = Number(withoutBlanks(options).port ?? usualPort);
  if (!Number.isInteger(port) || port < 1 || port > 65_535) throw new LockUsageError(`${option} needs a port from 1 to 65535`);
  return { host: host.trim(), port };
}
