import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { promisify } from 'node:util';
import { LOOPBACK, reservePort } from '../../tools/port-reservation.js';
import type { TestServer } from '../support/server.js';
import type { Rig } from './rig.js';

type Secured = Promise<{ ca: string; ports: Map<TestServer, number> }>;

/** Makes a new self-signed certificate, and has `open` serve each server with it on a port of its own. */
async function secure(
  rig: Rig,
  servers: TestServer[],
  open: (server: TestServer, port: number, key: string, certificate: string) => Promise<unknown>,
): Secured {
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
    await open(server, port, key, certificate);
    ports.set(server, port);
  }
  return { ca: await readFile(certificate, 'utf8'), ports };
}

/** Opens a TLS port on each server, beside its plain one. */
export function enableTls(rig: Rig, servers: TestServer[]): Secured {
  return secure(rig, servers, (server, port, key, certificate) => {
    const settings = { 'tls-cert-file': certificate, 'tls-key-file': key, 'tls-auth-clients': 'no', 'tls-port': port };
    return server.admin.call('CONFIG', 'SET', ...Object.entries(settings).flat());
  });
}

/** Puts TLS in front of each server, for Sentinels, which have no CONFIG. */
export function terminateTls(rig: Rig, servers: TestServer[]): Secured {
  return secure(rig, servers, async (server, port, key, certificate) => {
    const front = createServer({ key: await readFile(key), cert: await readFile(certificate) }, (client) =>
      pipeline(client, connect(server.port, server.host), client, () => {}),
    );
    rig.defer(() => void front.close());
    await new Promise<void>((listening) => front.listen(port, LOOPBACK, listening));
  });
}
