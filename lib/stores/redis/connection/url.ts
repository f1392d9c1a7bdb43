import { Redis, type RedisOptions } from 'ioredis';
import { LockUsageError } from '../../../core/api/errors.js';

/** Reads a URL, `host:port`, a host or a port. No message shows the text, which may hold a password. */
export function parseUrl(given: string | number, option: string, usualPort = 6379): RedisOptions {
  const text = String(given).trim().replace(/^\d+$/, '127.0.0.1:$&');
  const [, scheme = 'redis', rest] = /^(?:(\w+):\/\/)?(.*)$/s.exec(text)!;
  const kind = /^(?:redis|valkey)(s?)$/i.exec(scheme);
  try {
    const url = new URL(`redis://${rest}`);
    if (kind && /^(?!(undefined|null)$)([\w.-]+|\[.+])$/.test(url.hostname)) {
      url.port ||= String(usualPort);
      const { options } = new Redis(url.href, { lazyConnect: true });
      return { ...options, tls: options.tls || (kind[1] ? {} : undefined) };
    }
  } catch {
    // The parser's own error would repeat the URL.
  }
  throw new LockUsageError(`${option} must be a URL such as redis://host:6379, with any password percent-encoded`);
}

/** The items of an array, or of text with commas. Anything else is no list, and has none. */
export function toList<T>(given: string | readonly (string | T)[] | undefined): (string | T)[] {
  const items: readonly (string | T)[] = typeof given === 'string' ? [given] : Array.isArray(given) ? given : [];
  return items.flatMap((item): (string | T)[] => {
    if (typeof item !== 'string') return [item];
    // A comma in a URL's password separates nothing.
    return item.split(item.includes('://') ? /,(?![^/@]*@)/ : ',').filter((part) => part.trim() !== '');
  });
}
