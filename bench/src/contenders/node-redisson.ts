import { Redisson } from 'node-redisson';
import type { Open } from './contender.js';

export const open: Open = async ({ kind, nodes }, { pipelined = false, streams }) => {
  const options = { enableAutoPipelining: pipelined };
  const redisson = new Redisson({
    redis: kind === 'cluster' ? { clusters: [...nodes], options } : { options: { ...nodes[0], ...options } },
    eventAdapter: streams ? 'streams' : 'pubsub',
  });
  await redisson.redis.ping();
  // Its release script names further keys, which share the lock's slot only if that has a hash tag.
  const nameOf = (key: string): string => (kind === 'cluster' ? `{${key}}` : key);
  return {
    isBusy: () => false,
    locks: {
      async exclusive(key, section) {
        const lock = redisson.getLock(nameOf(key));
        await lock.lock();
        await section();
        await lock.unlock();
      },
      async once(key, section) {
        const lock = redisson.getLock(nameOf(key));
        if (!(await lock.tryLock(0, true))) return;
        await section();
        await lock.unlock();
      },
    },
  };
};
