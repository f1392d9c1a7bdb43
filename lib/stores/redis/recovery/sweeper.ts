import type { Redis } from 'ioredis';
import { RESERVED } from '../../../core/api/lock-key.js';
import { now } from '../../../core/runtime/clock.js';
import { HEARTBEAT, SWEEP_REST } from '../../../core/store/timing.js';
import { patternFor } from '../key-scan.js';

const KEYS_PER_STEP = 1000;

/**
 * Where keys have no TTL, finds what crashed holders leave: it walks the prefix, a step at a time. One instance sweeps
 * for all, and keeps its cursor beside the roster for the next.
 */
export class Sweeper {
  private readonly pattern: string;
  private dueAt = 0;

  constructor(private readonly prefix: string) {
    this.pattern = patternFor(prefix);
  }

  /** The keys to look at, if a step is due. */
  async step(socket: Redis, home: string): Promise<string[]> {
    if (now() < this.dueAt) return [];
    this.dueAt = now() + HEARTBEAT / 2;
    const cursorKey = `${home}:sweep`;
    const from = (await socket.get(cursorKey)) ?? '0';
    const [cursor, keys] = await socket.scan(from, 'MATCH', this.pattern, 'COUNT', KEYS_PER_STEP);
    if (cursor === '0') this.dueAt = now() + SWEEP_REST;
    // It fails while memory is full, and the step is then repeated.
    if (cursor !== from) await socket.set(cursorKey, cursor).catch(() => socket.del(cursorKey));
    // A health check's lock is under the roster's name too.
    return keys.filter((key) => !key.startsWith(this.prefix + RESERVED) || key.includes(':probe:'));
  }
}
