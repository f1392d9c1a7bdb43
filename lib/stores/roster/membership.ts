import { ROLL_POLL } from '../../core/store/timing.js';
import { Announcement } from './announcement.js';
import { lossIn, type Standing } from './loss.js';
import type { MemberHost } from './member-host.js';
import { absent, Memory } from './memory.js';
import { ageOf, type Action, type List, type Request, type Roster, type View } from './roster.js';
import { Timeout } from './timeout.js';
import { Trust } from './trust.js';
import { Upkeep } from './upkeep.js';

/** What to do after a view: send a request, put the holds back and then answer, or rest for at most this long. */
export type Step = Action | 'assert' | number;

const EPOCHS_REMEMBERED = 64;

/** One instance's place on one primary's roster. It reads each view, and decides on the next step. */
export class Membership implements Standing {
  readonly name: string;
  readonly memory = new Memory();
  readonly timeout: Timeout;
  readonly trust: Trust;
  readonly left: string[] = [];
  epoch = '';
  enteredAt = -Infinity;
  called = '';
  suspicion: string | undefined;
  /** The roster of its epoch as last seen, and that epoch's age. None while a loss is being dealt with. */
  roster: Roster | undefined;
  age = 0;
  homeless = false;
  /** Whether it has answered in its epoch. */
  answered = false;
  /** When the last heartbeat that found the epoch intact was sent. */
  intactAt = -Infinity;
  /** Whether an earlier primary may still be granting to an instance that has not answered. */
  overlapping = false;
  /** The last heartbeat that the server confirmed. */
  written = 0;
  server: string | undefined;
  /** The timeout that the others are known to remember. */
  relied: number;
  private readonly upkeep: Upkeep;
  private sequence = 0;
  private reconnected = false;
  private listed = 0;
  /** Heartbeats do not count until the arrival is known. */
  private arrival: Announcement | undefined;
  private raise: Announcement | undefined;

  constructor(private readonly host: MemberHost) {
    this.name = host.name;
    this.timeout = new Timeout(host.timeout);
    this.trust = new Trust((this.relied = this.timeout.wanted));
    this.upkeep = new Upkeep(host.name);
  }

  get trusted(): boolean {
    return this.host.clock.now() < this.trust.until;
  }

  get term(): number {
    return this.host.authority.term;
  }

  /** The time of which a confirmation is needed at once, if any. */
  get awaitsConfirmation(): number {
    const starts = this.answered && this.roster?.since === 0 ? this.enteredAt : -Infinity;
    const settledAt = this.arrival?.settledAt ?? -Infinity;
    return Math.max(starts, settledAt <= this.host.clock.now() ? settledAt : -Infinity);
  }

  suspect(cause: string): void {
    this.suspicion = cause;
    this.called = '';
    this.roster = undefined;
  }

  disconnected(): void {
    this.reconnected = true;
    this.roster = undefined;
  }

  request(action: Action): Request {
    const { epoch, memory, written } = this;
    return {
      ...action,
      epoch,
      written,
      sequence: ++this.sequence,
      version: memory.epoch === epoch && this.answered && !this.suspicion ? memory.version : 0,
      timeout: action.verb === 'answer' ? this.timeout.wanted : this.listed,
      confirmed: this.host.authority.confirmedAt >= this.enteredAt,
    };
  }

  heartbeat(time: number): Action {
    const { roster, memory, timeout } = this;
    if (!roster || !this.answered || roster.open) return { verb: 'beat', names: [] };
    timeout.relax(() => this.host.longestTtl(), memory.size, time);
    if (timeout.wanted < this.relied) this.trust.rely((this.relied = timeout.wanted));
    if (timeout.wanted !== this.listed) return { verb: 'answer', list: {} };
    const unaware = (this.arrival ?? this.raise)?.unaware ?? [];
    return { verb: 'beat', names: [...unaware, ...this.upkeep.watch(memory.list, time)] };
  }

  /** Counts the last heartbeat, as far as the authority has confirmed the server. */
  count(time: number): void {
    const { confirmedAt } = this.host.authority;
    if (!this.roster || !this.answered) return;
    if (this.arrival && Math.min(this.intactAt, confirmedAt) < this.arrival.settledAt) return;
    this.arrival = undefined;
    this.trust.count(Math.min(this.intactAt, confirmedAt), time);
  }

  /** Tells the holders, unless that has been done. */
  lapse(): void {
    if (this.trust.lapsed) return;
    this.trust.lapsed = true;
    this.host.loseHolds();
  }

  read(view: View, request: Request, sentAt: number, time: number): Step {
    this.noticeMove(view);
    if (view.homeless) return this.readWithoutRoster(view, sentAt);
    const loss = lossIn(view, this, sentAt);
    const { roster } = view;
    if (loss || !roster) return this.call(view, loss!, false, time);
    if (roster.epoch !== this.epoch) return this.meet(view, roster, time);
    this.roster = roster;
    this.age = ageOf(view);
    if (!view.intact) this.reenter();
    else if (request.verb === 'answer') this.noteAnswer(view, request, time);
    if (!this.answered) {
      this.memory.add(view.list!);
      return 'assert';
    }
    this.written = request.sequence;
    this.intactAt = sentAt;
    this.memory.learn(view, sentAt);
    if (!roster.open || this.age >= this.term) this.overlapping = false;
    return this.follow(view, request, time);
  }

  /** The answer to the roll, once the holds are back. */
  answer(view: View, time: number): Action {
    return { verb: 'answer', list: this.memory.missingFrom(view, time) };
  }

  /** With no identity or no roster to go by, any new connection is a loss. */
  private noticeMove({ server, hasWait, homeless }: View): void {
    const first = this.server === undefined;
    const moved = !first && (this.reconnected || server !== this.server);
    if (homeless && moved) this.suspect('the connection was lost while a slot was migrating');
    if (server === '' && (first ? !hasWait : moved)) this.suspect('a new connection, to a Redis that hides its identity');
    // Behind a proxy, a hidden server can change under an open connection.
    this.overlapping ||= moved || (server === '' && !first);
    this.homeless = homeless;
    this.server = server;
    this.reconnected = false;
  }

  /** Nobody can call a roll here, so the last state stands for as long as the server stays the same. */
  private readWithoutRoster(view: View, sentAt: number): Step {
    if (this.epoch === '' && !this.memory.blank && !this.suspicion) {
      this.roster = { epoch: '', version: 0, changedAt: 0, open: false, since: view.now, cause: '', scope: '' };
      this.answered = true;
    }
    if (this.roster) this.intactAt = sentAt;
    return Infinity;
  }

  /** Meets a sound epoch that is not its own. */
  private meet(view: View, roster: Roster, time: number): Step {
    const awaited = roster.open && view.list![this.name]?.state === 'absent';
    const strangers = Object.keys(this.memory.missingFrom(view, time)).some((name) => name !== this.name);
    if (!awaited && (this.trusted || strangers)) return this.call(view, 'the last roll call missed an instance', true, time);
    // Past its timeout it may have been struck off, and anyone may have had its keys since.
    if (!this.trusted) this.lapse();
    if (this.epoch !== '' && this.left.push(this.epoch) > EPOCHS_REMEMBERED) this.left.shift();
    this.epoch = roster.epoch;
    this.roster = roster;
    this.age = ageOf(view);
    this.enteredAt = time;
    this.suspicion = undefined;
    this.memory.add(view.list!);
    this.reenter();
    this.host.entered(this.overlapping);
    return 'assert';
  }

  private reenter(): void {
    this.answered = false;
    this.written = 0;
  }

  private call(view: View, cause: string, sound: boolean, time: number): Action {
    const { roster } = view;
    const current = this.trusted || (roster !== undefined && [this.epoch, ...this.left].includes(roster.epoch));
    const { wanted } = this.timeout;
    const list: List = { ...this.memory.rollFor(view, time, sound, current), [this.name]: absent(wanted, wanted) };
    const names = Object.keys(view.list ?? {}).filter((name) => list[name]?.state !== 'absent');
    this.roster = undefined;
    this.called = this.host.newEpoch();
    return { verb: 'call', expected: view.stamp, next: this.called, cause, list, names };
  }

  private noteAnswer(view: View, request: Request, time: number): void {
    const announcement = new Announcement(view.roster!.version, view.list!, this.name, time);
    if (!this.answered && this.memory.epoch !== this.epoch && !this.trusted) this.lapse();
    if (!this.answered || this.arrival) this.arrival = announcement;
    this.answered = true;
    this.listed = request.timeout;
    this.raise = this.listed > this.relied ? announcement : undefined;
  }

  /** The routine of an intact epoch: announcements, strike-offs and pruning. */
  private follow(view: View, request: Request, time: number): Step {
    const { list, version } = this.memory;
    const announcement = this.arrival ?? this.raise;
    const names = request.verb === 'beat' ? request.names : [];
    const beats = new Map(names.map((name, index) => [name, view.beats[index]]));
    announcement?.review(view, beats, list, time);
    if (this.raise?.heard) {
      this.trust.rely((this.relied = Math.min(this.listed, this.timeout.wanted)));
      this.raise = undefined;
    }
    if (view.roster!.open) {
      const poll = Math.min((time - this.enteredAt) / 4 + this.memory.size, ROLL_POLL);
      return this.upkeep.strike(view, list) ?? Math.min(poll, this.upkeep.untilStrike(view, list));
    }
    const pruning = this.upkeep.prune(view, beats, time - this.host.authority.confirmedAt);
    if (pruning) return pruning;
    if (request.verb === 'prune' || this.timeout.wanted !== this.listed) return 0;
    // Others may be waiting to hear that this instance has read the list.
    if (request.version !== version && this.memory.size > 1) return 0;
    const awaited = this.arrival ?? (time < (this.raise?.settledAt ?? 0) ? this.raise : undefined);
    return awaited ? (time - awaited.madeAt) / 4 : Infinity;
  }
}
