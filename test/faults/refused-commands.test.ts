import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, jest } from '@jest/globals';
import { Redis } from 'ioredis';
import { behindProxy } from './behind-proxy.js';
import { emptied } from './checks.js';
import { scenario } from './rig.js';

function rejecting(command) {
  command.reject(new Error('refused'));
  return command.promise;
}

function throwing() {
  throw new Error('refused');
}

// A script is on the wire before ioredis hears of it. If ioredis did not expect its reply, the next command would get it.
scenario('when ioredis refuses a script that is already written, the socket ends before its reply, and locking goes on', async (rig) => {
  const { server, proxy, far, near } = await behindProxy(rig);
  const taken = await near.acquire('taken', { ttl: '5m' });
  await far.withLock('free', () => {});
  proxy.delay(20);
  const { sendCommand } = Redis.prototype;
  const spy = jest.spyOn(Redis.prototype, 'sendCommand');

  for (const refuse of [rejecting, throwing]) {
    let refused;
    spy.mockImplementation(function (command, stream) {
      // Only a command that was written ahead comes with a stream of its own.
      if (refused || !stream) return sendCommand.call(this, command, stream);
      refused = this.stream;
      return refuse(command);
    });
    const free = far.acquire('free', { ttl: '5m' });
    await nextTurn();
    expect(refused.destroyed).toBe(true);
    expect(await far.tryAcquire('taken', { wait: 1000 })).toBeNull();
    await (await free).release();
  }
  await taken.release();
  await emptied(server);
});
