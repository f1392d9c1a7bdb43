import type { Hold } from './instance.js';
import type { World } from './world.js';

/** Fails the run when somebody enters while an earlier holder has not been told. */
export class Exclusion {
  grants = 0;
  losses = 0;
  private readonly inside = new Set<Hold>();

  constructor(private readonly world: World) {}

  granted(hold: Hold): void {
    this.grants++;
    this.world.log(`${hold.owner.name} is granted ${hold.key} for ${hold.ttl} ms`);
    for (const other of this.inside) {
      if (other.key !== hold.key || other.owner.dead) continue;
      other.rival = hold.owner.name;
      this.examine(other);
    }
    this.inside.add(hold);
  }

  ended(hold: Hold, lost: boolean): void {
    this.inside.delete(hold);
    this.losses += Number(lost);
  }

  /** Calls `assertHeld()` in the holder's process, even a frozen one, and again whenever a doubt has been settled. */
  private examine(hold: Hold): void {
    const { world } = this;
    const { owner } = hold;
    const ask = (): void => {
      const held = owner.check(hold);
      // Only a process that has been frozen may be in doubt: one that runs has to abort the signal.
      if (held === true || (held && owner.frozenUntil === 0)) this.fail(hold);
      else if (held) void held.then(() => owner.after(1, ask));
    };
    world.after(0, ask, owner).blocking = true;
  }

  private fail({ owner, key, rival }: Hold): void {
    this.world.fail('exclusion', `${rival} has been granted ${key}, and ${owner.name} still holds it`);
  }
}
