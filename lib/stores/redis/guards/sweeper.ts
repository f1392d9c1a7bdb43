import type { Link } from '../connection/link.js';
import { ignore, NO_CLAIM, Operation, Verb } from '../protocol/operation.js';

const KEYS_PER_STEP = 1000;

/** Where keys have no TTL, clears what crashed holders leave: it walks the prefix, a step at a time. */
export class Sweeper {
  private readonly pattern: string;
  private cursor = '0';

  constructor(prefix: string) {
    this.pattern = `${prefix.replace(/[\\*?[\]]/g, '\\$&')}*`;
  }

  async step(link: Link, submit: (operation: Operation) => void): Promise<void> {
    const [cursor, keys] = await link.request((client) =>
      client.scan(this.cursor, 'MATCH', this.pattern, 'COUNT', KEYS_PER_STEP),
    );
    this.cursor = cursor;
    for (const key of keys) submit(new Operation(Verb.inspect, key, NO_CLAIM, 0, ignore));
  }
}
