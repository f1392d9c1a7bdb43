import type { View } from './roster.js';

/** What an instance knows of its own place, when it reads a view. */
export interface Standing {
  readonly name: string;
  /** The epoch that it has entered, or '' for a newcomer. */
  readonly epoch: string;
  readonly enteredAt: number;
  /** The epochs that it has left. */
  readonly left: readonly string[];
  /** The epoch that it last tried to open, unless it has found a new cause since. */
  readonly called: string;
  /** A sign of a loss that does not show in the roster. */
  readonly suspicion: string | undefined;
  readonly trusted: boolean;
  /** The authority's term. */
  readonly term: number;
}

/** Why the server may have lost locks since this roster's epoch began, if so. */
export function lossIn(view: View, self: Standing, sentAt: number): string | undefined {
  const { roster, list } = view;
  if (!roster) return 'the roster of instances is gone, as after a flush or an empty restart';
  if (view.replaced) return 'Redis restarted or failed over';
  if (self.left.includes(roster.epoch)) return 'Redis went back to older data';
  if (roster.epoch === self.epoch) {
    // An instance that was silent for its whole timeout is taken off the list, which is no loss.
    const pruned = view.written === 0 && !self.trusted;
    return self.suspicion ?? (view.intact || pruned ? undefined : 'Redis lost its latest writes');
  }
  if (roster.epoch === self.called) return undefined;
  // Somebody else has called the roll. That serves if it is still open and covers the same slots.
  const sameSlots = roster.scope === view.scope;
  if (self.epoch === '' && !sameSlots) return 'this shard has new slots';
  const serves = roster.open && sameSlots && (self.epoch === '' || list?.[self.name]?.state === 'absent');
  return serves && (view.server !== '' || isRecent(view, self, sentAt)) ? undefined : self.suspicion;
}

/**
 * On a server that hides its identity, an open roll may be a copy from before later grants and renewals. There were none
 * if this instance has answered no roll since, cannot have been struck off yet, and the roll is in its first term.
 */
function isRecent({ roster, list, now }: View, { name, term, enteredAt }: Standing, sentAt: number): boolean {
  return now - (roster!.since || roster!.changedAt) < Math.min(list?.[name]?.wait ?? term, term, sentAt - enteredAt);
}
