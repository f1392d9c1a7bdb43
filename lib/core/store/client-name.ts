import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';

/** A new name for one app instance: `<random>:<pid>:<host>`. */
export function newClientName(): string {
  return `${randomBytes(9).toString('base64url')}:${process.pid}:${encodeURIComponent(hostname())}`;
}

/** Splits the name of a claim, `<client name>#<claim id>`. */
export function parseClaimName(name: string): { client: string; host: string; pid: number; id: number } {
  const [client = '', id] = name.split('#');
  const [, pid, host = ''] = client.split(':');
  return { client, host: decodeURIComponent(host), pid: Number(pid), id: Number(id) };
}
