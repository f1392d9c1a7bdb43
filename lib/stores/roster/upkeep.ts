import { PRUNE } from '../../core/store/timing.js';
import { ageOf, namesIn, type Action, type Beats, type List, type View } from './roster.js';

/** Takes the dead off the roster: absentees from an open roll, and otherwise those whose heartbeats have stopped. */
export class Upkeep {
  private lookAt = 0;

  constructor(private readonly self: string) {}

  /** Each instance watches only the next one on the list, so a heartbeat costs the same in any fleet. */
  watch(list: List, time: number): string[] {
    if (time < this.lookAt) return [];
    this.lookAt = time + PRUNE;
    const others = namesIn(list, 'present').filter((name) => name !== this.self).sort();
    const next = others.find((name) => name > this.self) ?? others[0];
    return next === undefined ? [] : [next];
  }

  /** An instance's silence counts only while this server was the primary: it may have moved on to a new one. */
  prune({ now }: View, beats: Beats, sinceConfirmed: number): Action | undefined {
    for (const [name, beat] of beats) {
      if (beat && (now - beat.at <= beat.timeout || sinceConfirmed >= beat.timeout)) continue;
      // Instances often die together.
      this.lookAt = 0;
      return { verb: 'prune', names: [name], last: beat?.sequence ?? 0 };
    }
    return undefined;
  }

  strike(view: View, list: List): Action | undefined {
    const names = view.roster!.since ? namesIn(list, 'absent').filter((name) => list[name]!.wait <= ageOf(view)) : [];
    return names.length > 0 ? { verb: 'strike', names } : undefined;
  }

  /** How long until the next absentee can be struck off. */
  untilStrike(view: View, list: List): number {
    return Math.min(...namesIn(list, 'absent').map((name) => list[name]!.wait)) - ageOf(view);
  }
}
