import { LIST_TTL } from '../../core/store/timing.js';
import { namesIn, STRANGERS, type Beats, type List, type View } from './roster.js';

/**
 * Follows a change to this instance's entry until the others have read it. Whoever calls the next roll goes by its
 * memory, so an entry protects nobody until it is remembered.
 */
export class Announcement {
  /** Those who have not confirmed that they read it. */
  unaware: string[];
  /**
   * From then on, whoever is unaware knows that its list is out of date, and will wait for strangers. That rests on
   * their silence, so it holds only if this server was still the primary at that time.
   */
  settledAt: number;

  constructor(
    private readonly version: number,
    list: List,
    self: string,
    readonly madeAt: number,
  ) {
    this.unaware = namesIn(list, 'present', 'absent').filter((name) => name !== self && name !== STRANGERS);
    this.settledAt = this.heard ? -Infinity : madeAt + LIST_TTL;
  }

  get heard(): boolean {
    return this.unaware.length === 0;
  }

  review({ roster, now }: View, beats: Beats, list: List, time: number): void {
    let silent = true;
    this.unaware = this.unaware.filter((name) => {
      const beat = beats.get(name);
      if ((list[name]?.state ?? 'gone') === 'gone') return false;
      if (beat?.epoch === roster!.epoch && beat.version >= this.version) return false;
      silent &&= beat?.epoch === roster!.epoch && now - beat.at > LIST_TTL;
      return true;
    });
    if (silent) this.settledAt = Math.min(this.settledAt, this.heard ? -Infinity : time);
  }
}
