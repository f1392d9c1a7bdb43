import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { Dial } from '../../lib/stores/redis/connection/dial.js';
import { scenario } from '../faults/rig.js';
import { enableTls } from '../faults/tls.js';
import { describeNative } from '../support/describe-native.js';

describeNative('a TLS connection', () => {
  // An uncaught error fails the suite, as it would end the app.
  scenario('can be given up during its handshake, with no uncaught error', async (rig) => {
    const server = await rig.server();
    const { ports } = await enableTls(rig, [server]);
    for (let round = 0; round < 150; round++) {
      const dial = new Dial({ host: server.host, port: ports.get(server), tls: {} });
      const opening = dial.open(async () => {}).catch((error) => error);
      for (let turns = 0; turns <= round % 3; turns++) await turn();
      dial.abort();
      // The server's answer and its alert are then read together, and each is an error.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, round % 2 ? 0 : 0.5);
      expect((await opening).message).toMatch(/closed|self.signed/);
      await sleep(5);
    }
  });
});
