import { LIST_TTL, NEWCOMER_WAIT, STRANGER_WAIT } from '../../core/store/timing.js';
import { ageOf, namesIn, STRANGERS, type Entry, type List, type View } from './roster.js';

const GONE: Entry = { state: 'gone', timeout: 0, wait: 0 };

/** The instances that one instance remembers. It is the copy of the roster that outlives a loss of data. */
export class Memory {
  list: List = {};
  /** Of the list as last read. */
  epoch = '';
  version = 0;
  size = 0;
  /** When the list was last known to be current, on our clock and on the server's, and the epoch's age then. */
  private readAt = -Infinity;
  private serverTime = -Infinity;
  private age = 0;

  get blank(): boolean {
    return this.readAt === -Infinity;
  }

  /** Takes over the list of an intact epoch, to which this instance has added all that it remembered. */
  learn(view: View, sentAt: number): void {
    if (view.list) this.replace(view.list);
    this.epoch = view.roster!.epoch;
    this.version = view.roster!.version;
    this.readAt = sentAt;
    this.serverTime = view.now;
    this.age = ageOf(view);
  }

  /** For the shard that takes over the slots of another. One that has read no list of its own starts afresh. */
  inherit(from: Memory, time: number): void {
    if (this.epoch !== '') return this.add(from.absentees(time));
    this.replace(from.absentees(time));
    this.readAt = from.readAt;
    this.age = 0;
  }

  add(list: List): void {
    const added = namesIn(list, 'present', 'absent').map((name) => {
      const own = this.list[name];
      const entry = list[name]!;
      return [name, own && own.state !== 'gone' && own.timeout >= entry.timeout ? own : { ...entry, state: 'present' }];
    });
    this.replace({ ...this.list, ...Object.fromEntries(added) });
  }

  /** The remembered instances that may still trust a lock and that a sound roster does not await for long enough. */
  missingFrom(view: View, time: number): List {
    const age = ageOf(view);
    return filter(this.absentees(time), ({ wait, timeout }, name) => {
      const listed = view.list?.[name];
      return listed ? listed.state === 'absent' && listed.timeout < timeout : wait > age;
    });
  }

  /**
   * Whom a new roll must await. `sound`: the roster that was found has suffered no loss. `current`: this instance has
   * seen that roster's epoch, or cannot have missed one.
   */
  rollFor(view: View, time: number, sound: boolean, current: boolean): List {
    const { roster, list: found = {} } = view;
    const roll: Record<string, Entry> = {};
    // An old copy of the list would bring back instances that have left since, and each costs its whole timeout.
    const outdated = roster !== undefined && current && !sound && roster.changedAt <= this.serverTime;
    const superseded = roster?.epoch === this.epoch && roster.version > this.version && (view.intact || view.server !== '');
    const remembered = sound ? this.missingFrom(view, time) : superseded ? {} : this.absentees(time);
    for (const [name, { state, timeout }] of Object.entries(found)) {
      if (name !== STRANGERS && !outdated) roll[name] = state === 'gone' ? GONE : absent(timeout, timeout);
    }
    for (const [name, entry] of Object.entries(remembered)) {
      const listed = roll[name];
      if (!listed || (listed.state === 'absent' && listed.wait < entry.wait)) roll[name] = entry;
    }
    const patience = this.patience(view, time);
    if (patience > 0) roll[STRANGERS] = absent(patience, patience);
    return roll;
  }

  /** How long to wait for instances that this memory may lack. */
  private patience({ roster, list }: View, time: number): number {
    if (this.blank) return roster ? (list?.[STRANGERS]?.state === 'absent' ? list[STRANGERS].wait : 0) : NEWCOMER_WAIT;
    // A wait that a second loss has cut short goes on: those whom it was for are still unknown.
    const unfinished = this.list[STRANGERS]?.state === 'absent' ? Math.ceil(this.list[STRANGERS].wait - this.age) : 0;
    return Math.max(unfinished, this.fresh(time) ? 0 : STRANGER_WAIT);
  }

  /** An absentee cannot have renewed its trust while the list is fresh, so its wait goes on from where it was. */
  private absentees(time: number): List {
    const fresh = this.fresh(time);
    const names = namesIn(this.list, 'present', 'absent').filter((name) => name !== STRANGERS);
    return Object.fromEntries(
      names.map((name) => {
        const { state, timeout, wait } = this.list[name]!;
        return [name, absent(timeout, fresh && state === 'absent' ? Math.max(Math.ceil(wait - this.age), 1) : timeout)];
      }),
    );
  }

  private fresh(time: number): boolean {
    return time < this.readAt + LIST_TTL * 0.99;
  }

  private replace(list: List): void {
    this.list = list;
    this.size = Object.keys(list).length;
  }
}

export function absent(timeout: number, wait: number): Entry {
  return { state: 'absent', timeout, wait };
}

function filter(list: List, keep: (entry: Entry, name: string) => boolean): List {
  return Object.fromEntries(Object.entries(list).filter(([name, entry]) => keep(entry, name)));
}
