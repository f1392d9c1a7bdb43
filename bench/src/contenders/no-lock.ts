import type { Lock, Open } from './contender.js';

const unlocked: Lock = async (_key, section) => section();

export const open: Open = async () => ({
  isBusy: () => false,
  locks: { exclusive: unlocked, once: unlocked, read: unlocked, semaphore: unlocked },
});
