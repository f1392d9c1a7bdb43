import type { LockHandle } from 'nestjs-redis-lock';

type Lock = Pick<LockHandle, 'signal' | 'tokenOf'>;

interface Visit {
  readonly keys: string[];
  readonly mode: 'read' | 'write';
  /** The calls that this one is nested in, innermost first. */
  readonly ancestors: Visit[];
  /** Whether it is reentrant, and somebody awaits it by now. */
  mayReenter?: boolean;
  lock?: Lock;
}

/** What any lock must do, told as a list of who is inside. It collects what it sees go wrong. */
export class LockModel {
  readonly violations: string[] = [];
  readonly outcomes = new Set<string>();
  private readonly inside = new Set<Visit>();
  private readonly lastWriteToken = new Map<string, number>();

  ask(keys: string[], mode: Visit['mode'], parent?: Visit): Visit {
    return { keys, mode, ancestors: parent ? [parent, ...parent.ancestors] : [] };
  }

  enter(visit: Visit, lock: Lock): void {
    visit.lock = lock;
    // A call that enters with its signal aborted has been told, and is promised nothing.
    for (const key of lock.signal.aborted ? [] : visit.keys) {
      const others = [...this.inside].filter((other) => other.keys.includes(key) && !other.lock!.signal.aborted);
      const strangers = others.filter((other) => !(visit.mayReenter && visit.ancestors.includes(other)));
      if (strangers.some(({ mode }) => mode === 'write' || visit.mode === 'write')) {
        this.violations.push(`overlap on ${key}`);
      }
      const token = lock.tokenOf(key);
      const last = this.lastWriteToken.get(key) ?? 0;
      const reenters = visit.ancestors.some((outer) => outer.keys.includes(key) && outer.lock!.tokenOf(key) === token);
      if (token < last || (token === last && !reenters)) this.violations.push(`token ${token} after ${last} on ${key}`);
      if (visit.mode === 'write') this.lastWriteToken.set(key, token);
    }
    this.inside.add(visit);
  }

  leave(visit: Visit): void {
    this.inside.delete(visit);
  }

  settle(visit: Visit, outcome: string, throws: boolean): void {
    this.outcomes.add(outcome);
    if (!this.allowedOutcomes(visit, throws).includes(outcome)) this.violations.push(`unexpected outcome ${outcome}`);
  }

  private allowedOutcomes({ keys, mode, ancestors, lock }: Visit, throws: boolean): string[] {
    if (lock) return throws ? ['threw'] : lock.signal.aborted ? ['done', 'LOCK_LOST'] : ['done'];
    const outer = ancestors.filter((ancestor) => ancestor.keys.some((key) => keys.includes(key)));
    const upgrades = mode === 'write' && outer.some((ancestor) => ancestor.mode === 'read');
    return ['aborted', 'LOCK_BUSY', 'LOCK_LOST', ...(upgrades ? ['LOCK_USAGE'] : [])];
  }
}
