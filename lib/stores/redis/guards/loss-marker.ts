import { setTimeout as sleep } from 'node:timers/promises';
import { parseClaimName } from '../../../core/store/client-name.js';
import { now } from '../../../core/runtime/clock.js';
import type { Claim, KeyState, LeaseAnswer, StoreClient } from '../../../core/store/lock-store.js';
import { NO_CLAIM } from '../protocol/operation.js';

/** Newcomers read the marker up to this long after the loss even if every lease is short. */
const MARGIN = 3000;

interface MarkerStore {
  assert(claim: Claim, ms: number, done: (answer: LeaseAnswer) => void): void;
  inspect(key: string, revoke: readonly string[]): Promise<KeyState>;
}

/**
 * How survivors tell newcomers when data was lost: a read lock on the empty key, which no caller can use.
 * Its claim id is its whole lifetime, so what is left of it gives its age without comparing two clocks.
 */
export class LossMarker {
  constructor(
    private readonly store: MarkerStore,
    private readonly client: StoreClient,
    private readonly closed: AbortSignal,
  ) {}

  /** The time of the latest loss that anyone has marked. */
  async read(): Promise<number> {
    const { holders } = await this.store.inspect('', []);
    const time = now();
    return Math.max(...holders.map(({ name, expiresIn }) => time + expiresIn - parseClaimName(name).id));
  }

  async write(lossAt: number): Promise<void> {
    const lifetime = this.client.longestLease + MARGIN;
    for (let delay = 0; ; delay = 50) {
      await sleep(delay, undefined, { ref: false });
      const left = Math.ceil(lossAt + lifetime - now());
      if (left <= 0 || this.closed.aborted) return;
      const answer = await new Promise<LeaseAnswer>((done) =>
        this.store.assert({ ...NO_CLAIM, id: lifetime }, left, done),
      );
      if (answer.status !== 'failed') return;
    }
  }
}
