import { describe } from '@jest/globals';
import { redisSource } from '../../tools/redis-source.js';

/** `describe` for suites that signal servers or connect them to each other. Skipped where only Docker has Redis. */
export const describeNative: typeof describe.skip = redisSource() === 'docker' ? describe.skip : describe;
