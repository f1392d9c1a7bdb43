import { LockUsageError } from '../../../core/api/errors.js';
import type { Info } from '../connection/info.js';

/** Keeps locks out of reach of the server's eviction policy. */
export class Eviction {
  /** Whether keys may have a TTL. Where the policy is `volatile-*`, or hidden, a TTL would expose them. */
  allowsTtl = false;
  /** Set while the policy can take any key, unless that is allowed. */
  fault: LockUsageError | undefined;
  /** What the user has to know: that any key may be evicted, or that this cannot be checked. */
  caveat: string | undefined;
  private evicted: number | undefined;
  /** Whether a lock may have been evicted since the last roll call. */
  private exposed = false;

  constructor(private readonly allowed: boolean) {}

  /**
   * Says what has to be done: write the held locks again because they have a TTL or may have been evicted,
   * or call the roll because the policy has changed under them.
   */
  observe(info: Info): 'assert' | 'loss' | undefined {
    const policy = info.get('maxmemory_policy');
    const evicted = Number(info.get('evicted_keys') ?? 0);
    const rose = evicted > (this.evicted ?? evicted);
    const hadTtl = this.allowsTtl;
    // Dragonfly calls it `eviction`. A limit that is not shown may still be there.
    const evictsAny = /^(allkeys|eviction)/.test(policy ?? '') && info.get('maxmemory') !== '0';
    this.evicted = evicted;
    this.allowsTtl = policy !== undefined && !policy.startsWith('volatile');
    this.fault = evictsAny && !this.allowed ? refusal(policy!) : undefined;
    this.caveat = undefined;
    if (policy === undefined) this.caveat = 'does not show its eviction policy, so check that it is not allkeys-*';
    else if (evictsAny && this.allowed) this.caveat = `can evict any key (${policy}), so locks are not exclusive`;

    if (policy === undefined || (evictsAny && this.allowed)) return rose ? 'assert' : undefined;
    // While the policy is refused nothing is granted, so one roll call, when that ends, is enough.
    const exposed = (this.exposed ||= rose && hadTtl);
    if (this.fault) return rose ? 'assert' : undefined;
    this.exposed = false;
    return exposed ? 'loss' : hadTtl && !this.allowsTtl ? 'assert' : undefined;
  }
}

function refusal(policy: string): LockUsageError {
  return new LockUsageError(
    `Redis has maxmemory-policy ${policy}, which can evict a held lock. Set maxmemory-policy to noeviction or a ` +
      'volatile-* policy, or keep locks on another server. For locks that only save work, set allowEviction',
  );
}
