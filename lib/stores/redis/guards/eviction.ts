import { LockUsageError } from '../../../core/api/errors.js';
import type { ServerReport } from '../server-report.js';

/** Keeps locks out of reach of the server's eviction policy. */
export class Eviction {
  /** Whether keys may have a TTL. Where the policy is `volatile-*`, or unknown, a TTL would expose them. */
  allowsTtl = false;
  /** Set while the policy can take any key. */
  fault: LockUsageError | undefined;
  private evicted = 0;

  /** Says what a change of policy at run time calls for: writing the held locks again, or treating them as lost. */
  observe({ info }: ServerReport): 'rewrite' | 'loss' | undefined {
    const policy = info.get('maxmemory_policy');
    const evicted = Number(info.get('evicted_keys') ?? 0);
    const exposed = this.allowsTtl;
    const lost = exposed && evicted > this.evicted;
    this.evicted = evicted;
    this.allowsTtl = policy !== undefined && !policy.startsWith('volatile');
    this.fault =
      policy?.startsWith('allkeys') && Number(info.get('maxmemory')) > 0
        ? new LockUsageError(
            `Redis has a memory limit and maxmemory-policy ${policy}, which can evict a held lock. ` +
              'Set maxmemory-policy to noeviction or a volatile-* policy, or keep locks on another server',
          )
        : undefined;
    return lost ? 'loss' : exposed && !this.allowsTtl ? 'rewrite' : undefined;
  }
}
