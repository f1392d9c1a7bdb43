import { mkdtemp, rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { AbstractConnector } from 'ioredis';
import { Dial } from '../../lib/stores/redis/connection/dial.js';
import { scenario } from '../faults/rig.js';
import { enableTls } from '../faults/tls.js';
import { describeNative } from '../support/describe-native.js';

describeNative('a socket', () => {
  for (const way of ['TCP', 'TLS']) {
    scenario(`keeps replies whole over ${way}, although later reads share their buffer`, async (rig) => {
      const server = await rig.server();
      const { ca, ports } = await enableTls(rig, [server]);
      const dial = new Dial({ host: server.host, ...(way === 'TLS' ? { port: ports.get(server), tls: { ca } } : { port: server.port }) });
      rig.defer(() => dial.abort());
      const texts = [1, 7, 16_370, 16_384, 300_000, 3].map((length, index) => `${index}é-`.repeat(length).slice(0, length));

      const replies = await dial.open((socket) => Promise.all(texts.map((text) => socket.echoBuffer(text))));

      expect(replies.map(String)).toEqual(texts);
    });
  }

  scenario('can be a Unix socket', async (rig) => {
    const dir = await mkdtemp(join(tmpdir(), 'lock-'));
    rig.defer(() => rm(dir, { recursive: true }));
    const path = join(dir, 'redis');
    const server = await rig.server('--unixsocket', path);
    const { locks } = await rig.app({ redis: { path } });

    expect(await locks.withLock('k', () => server.admin.exists('lock:k'))).toBe(1);
  });

  scenario("comes from the app's own Connector, if it has one", async (rig) => {
    const [named, real] = await Promise.all([rig.server(), rig.server()]);
    class Connector extends AbstractConnector {
      async connect() {
        return (this.stream = connect(real.port, real.host));
      }
    }
    const { locks } = await rig.app({ redis: { host: named.host, port: named.port, Connector } });

    expect(await locks.withLock('k', () => Promise.all([named, real].map(({ admin }) => admin.exists('lock:k'))))).toEqual([0, 1]);
  });
});
