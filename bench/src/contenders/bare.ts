import { connect } from './clients.js';
import { LEASE, type Open } from './contender.js';

const RELEASE = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`;

/** The floor for a lock that sends a command each way: no waiting, renewal or token. */
export const open: Open = async (target, setting) => {
  const [client] = await connect(target, setting);
  const release = (await client.script('LOAD', RELEASE)) as string;
  let acquisitions = 0;
  return {
    isBusy: () => false,
    locks: {
      async exclusive(key, section) {
        const owner = `${process.pid}:${acquisitions++}`;
        if (!(await client.set(key, owner, 'PX', LEASE, 'NX'))) throw new Error('the bare lock cannot wait');
        await section();
        await client.evalsha(release, 1, key, owner);
      },
    },
  };
};
