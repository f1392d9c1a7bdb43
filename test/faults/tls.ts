import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LOOPBACK, reservePort } from '../../tools/port-reservation.js';
import type { TestServer } from '../support/server.js';
import type { Rig } from './rig.js';

/** Opens a TLS port on each server, beside its plain one, with a new self-signed certificate. */
export async function enableTls(
  rig: Rig,
  servers: TestServer[],
): Promise<{ ca: string; ports: Map<TestServer, number> }> {
  const dir = await mkdtemp(join(tmpdir(), 'nestjs-redis-lock-tls-'));
  rig.defer(() => rm(dir, { recursive: true }));
  const [key, certificate] = [join(dir, 'key.pem'), join(dir, 'certificate.pem')];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=redis';
  const particulars = ['-addext', `subjectAltName=IP:${LOOPBACK}`, '-keyout', key, '-out', certificate];
  await promisify(execFile)('openssl', [...request.split(' '), ...particulars]);
  const ports = new Map<TestServer, number>();
  for (const server of servers) {
    const { port, release } = await reservePort();
    rig.defer(release);
    const settings = { 'tls-cert-file': certificate, 'tls-key-file': key, 'tls-auth-clients': 'no', 'tls-port': port };
    await server.admin.call('CONFIG', 'SET', ...Object.entries(settings).flat());
    ports.set(server, port);
  }
  return { ca: await readFile(certificate, 'utf8'), ports };
}
