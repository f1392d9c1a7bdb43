import { LockUsageError } from '../../../core/api/errors.js';
import { now, systemClock } from '../../../core/runtime/clock.js';
import { TimerHeap } from '../../../core/runtime/timer-heap.js';
import type { Claim, HeldClaim, StoreClient } from '../../../core/store/lock-store.js';
import { ASSERT_PATIENCE } from '../../../core/store/timing.js';
import type { Primary } from '../primary.js';
import { Assert, Verb } from '../protocol/codes.js';
import { ignore, NO_CLAIM, Operation, type AssertAnswer } from '../protocol/operation.js';
import type { Topology } from '../topology/topology.js';

const REASONS = {
  gone: 'Redis lost it, and now has another value in its key',
  revoked: 'it was released by force',
  overtaken: 'Redis lost it, and has granted it to someone else',
};

/** What this instance has to put back after a loss of data: its holds, and the released ones that `minHold` still keeps. */
export class Holds {
  /** By claim id. */
  private readonly lingering = new Map<number, HeldClaim>();
  private readonly timers = new TimerHeap(false, systemClock);
  /** By claim id: how many assertions are under way, and whether the claim has been released. */
  private readonly asserting = new Map<number, { count: number; released: boolean }>();
  private readonly rewriting = new Set<Primary>();

  constructor(
    private readonly client: StoreClient,
    private readonly prefix: string,
    private readonly topology: () => Topology,
  ) {}

  /** Notes a release. The key is to stay taken for `linger`. */
  released(claim: Claim, linger: number): void {
    const assertion = this.asserting.get(claim.id);
    if (assertion) assertion.released = true;
    if (linger === 0 || this.lingering.has(claim.id)) return;
    const { key, id, kind, permits, label, cooling = false, token } = claim;
    const until = now() + linger;
    const lose = (): void => void this.lingering.delete(id);
    this.lingering.set(id, { key, id, kind, permits, label, cooling, token, firstToken: token, ttl: linger, expiresAt: until, keepUntil: until, lose });
    this.timers.at(until + ASSERT_PATIENCE, () => {
      lose();
      // A key with no TTL stays until something reads it.
      const route = this.topology().route(this.prefix + key);
      if (route instanceof Error || route.eviction.allowsTtl) return;
      route.submit(new Operation(Verb.inspect, this.prefix + key, NO_CLAIM, 0, ignore));
    });
  }

  /** Releases a claim that the server has and this instance does not. */
  disown(key: string, id: number): void {
    const route = this.topology().route(this.prefix + key);
    const kept = this.lingering.get(id);
    const linger = kept ? Math.max(Math.ceil(kept.keepUntil - now()), 0) : 0;
    const done = ({ status }: AssertAnswer): void => void (status === 'gone' && kept?.lose(''));
    if (!(route instanceof Error)) route.submit(new Operation(Verb.release, this.prefix + key, kept ?? { ...NO_CLAIM, id }, linger, done));
  }

  longestTtl(): number {
    return this.client.held().reduce((longest, { ttl }) => Math.max(longest, ttl), 0);
  }

  /** Tells the holders of every key that this primary has, or may have. */
  lose(primary: Primary, reason: string): void {
    const topology = this.topology();
    for (const claim of this.claims()) {
      const key = this.prefix + claim.key;
      if (topology.route(key) === primary || topology.heir?.(key)?.primary === primary) claim.lose(reason);
    }
  }

  /**
   * Puts back all that belongs on this primary. On a Cluster a key may have migrated there unseen, so the holds of
   * the other shards are asserted too, and follow any redirect.
   */
  assert(primary: Primary, done: (complete: boolean) => void): void {
    const topology = this.topology();
    const attempts = this.claims().flatMap((claim) => {
      const key = this.prefix + claim.key;
      const heir = topology.heir?.(key);
      const route = heir?.primary === primary && heir.owns ? primary : topology.route(key);
      if (route === primary) return this.assertOne(claim, primary);
      return route instanceof Error || route.problem() ? [] : this.assertOne(claim, route).then((sure) => sure || heir?.primary !== primary);
    });
    void Promise.all(attempts).then((results) => done(results.every(Boolean)));
  }

  /** Asserts outside a roll call, for keys that have a TTL which they should not have, or that may have been evicted. */
  rewrite(primary: Primary): void {
    if (this.rewriting.has(primary) || !primary.member.answered) return;
    this.rewriting.add(primary);
    this.assert(primary, () => this.rewriting.delete(primary));
  }

  close(): void {
    this.timers.close();
  }

  private claims(): HeldClaim[] {
    return [...this.client.held(), ...this.lingering.values()];
  }

  /** Resolves with whether the claim is back or has ended. */
  private async assertOne(claim: HeldClaim, primary: Primary): Promise<boolean> {
    const assertion = this.asserting.get(claim.id) ?? { count: 0, released: this.lingering.has(claim.id) };
    assertion.count++;
    this.asserting.set(claim.id, assertion);
    try {
      for (const deadline = now() + ASSERT_PATIENCE; ; ) {
        const ms = Math.ceil(Math.max(claim.expiresAt, claim.keepUntil) - now());
        if (ms <= 0) return true;
        const answer = await new Promise<AssertAnswer>((done) => {
          primary.submit(Object.assign(new Operation(Verb.renew, this.prefix + claim.key, claim, ms, done), { flag: Assert.displacing }));
        });
        // The release may have come first, and the assertion would then keep the key for nobody.
        if (assertion.released) this.disown(claim.key, claim.id);
        if (answer.status === 'failed' && !(answer.error instanceof LockUsageError)) return false;
        if (answer.status === 'ok' || assertion.released) return true;
        if (answer.status !== 'overtaken' || now() > deadline) {
          claim.lose(answer.status === 'failed' ? answer.error.message : REASONS[answer.status]);
          return true;
        }
        await new Promise<void>((resolve) => systemClock.setTimeout(resolve, ASSERT_PATIENCE / 30));
      }
    } finally {
      if (--assertion.count === 0) this.asserting.delete(claim.id);
    }
  }
}
