import { BURST_GAP, BURST_GAP_PER_MEMBER, HEARTBEAT, HEARTBEAT_SILENCE, RAISE_WAIT, RECONNECT, STALL } from '../../core/store/timing.js';
import type { MemberHost } from './member-host.js';
import { Membership, type Step } from './membership.js';
import { Pacer } from './pacer.js';
import type { Action, View } from './roster.js';

/** What may be done with a grant or a renewal that has arrived. */
export type Verdict = 'use' | 'wait' | 'void';

/** Runs one instance's membership, one request at a time, and says what its locks may do. */
export class Member {
  readonly state: Membership;
  /** A grant must be made before then. While a roll is open, that is in the past. */
  grantsUntil = -Infinity;
  /** Why the last heartbeat failed, if it did. */
  error: Error | undefined;
  private readonly pacer: Pacer;
  /** Counts connections. It is odd while there is one. */
  private connection = 0;
  private busy = false;
  private failures = 0;
  private sentAt = -Infinity;
  private roundTrip = 0;
  private beatAt = Infinity;
  private regularAt = -Infinity;
  private silentAt = Infinity;
  private waiting: (() => void)[] = [];
  private closed = false;

  constructor(private readonly host: MemberHost) {
    this.state = new Membership(host);
    this.pacer = new Pacer(host.clock, () => this.update());
  }

  get online(): boolean {
    return this.connection % 2 === 1;
  }

  /** Whether this connection has shown the member's epoch, so that holds may be asserted in it. */
  get entered(): boolean {
    return this.state.roster !== undefined;
  }

  /** Whether every hold is back, so that one which the server lacks is really lost. */
  get answered(): boolean {
    return this.entered && this.state.answered;
  }

  connected(): void {
    this.connection++;
    this.beatAt = -Infinity;
    this.update();
  }

  disconnected(): void {
    this.connection++;
    this.busy = false;
    this.error = undefined;
    this.beatAt = this.silentAt = Infinity;
    this.state.disconnected();
    this.update();
  }

  /** Asks for a heartbeat soon, because something may have changed. */
  hint(): void {
    if (!this.online || this.error) return;
    this.beatAt = Math.min(this.beatAt, this.sentAt + this.burstGap);
    if (!this.busy) this.pacer.set(Math.min(this.beatAt, this.pacer.dueAt));
  }

  /** Calls the roll for a loss that the roster does not show. */
  suspect(cause: string): void {
    this.state.suspect(cause);
    this.grantsUntil = -Infinity;
    this.hint();
  }

  /** Takes on the instances of a shard whose slots have come here, and its trust if this shard has none yet. */
  inherit({ state: from }: Member): void {
    const { state } = this;
    const time = this.host.clock.now();
    state.memory.inherit(from.memory, time);
    if (state.epoch === '' && !from.trust.lapsed) state.trust.count(from.trust.countedAt, time);
    this.hint();
  }

  /** Notes that a lock with this `ttl` is wanted or held. */
  need(ttl: number, time: number): void {
    if (this.state.timeout.need(ttl, time)) this.hint();
  }

  /** For the reply to a request that was sent in `epoch`. */
  verdict(grant: boolean, ttl: number, epoch: string, time: number): Verdict {
    const { state } = this;
    if (epoch !== state.epoch || !state.roster || (grant && time >= state.trust.until)) return 'void';
    // An earlier primary frees the key when the old lease ends, and may still grant it to an absentee.
    if (!grant && state.overlapping) return 'wait';
    const { wanted, raisedAt } = state.timeout;
    return ttl > state.relied && wanted > state.relied && time < raisedAt + RAISE_WAIT ? 'wait' : 'use';
  }

  /** Whether the holds may be relied on. If not, and `lapsed` is not set either, they are in doubt. */
  trusts(time: number): boolean {
    if (time < this.state.trust.until) return true;
    if (!this.state.trust.lapsed && this.state.trust.expires(time, this.pacer.dueAt)) this.state.lapse();
    return false;
  }

  /** Calls `fn` once, after the next change, and within `STALL` in any case. */
  onChange(fn: () => void): void {
    this.waiting.push(fn);
    this.pacer.set(Math.min(this.host.clock.now() + STALL, this.pacer.dueAt));
  }

  /** Does whatever is due. */
  update(): void {
    const { state, host } = this;
    const time = host.clock.now();
    if (state.trust.expires(time, this.pacer.dueAt)) state.lapse();
    state.count(time);
    const open = this.answered && !state.roster!.open;
    this.grantsUntil = open ? Math.min(state.trust.countedAt + host.authority.term, state.trust.until) : -Infinity;
    if (time >= this.silentAt) {
      this.silentAt = time + HEARTBEAT;
      host.authority.confirm(time);
    }
    if (!this.busy && time >= this.beatAt) this.send(state.heartbeat(time));
    const { lapsed, until } = state.trust;
    const look = lapsed ? Infinity : time < until ? Math.min(until, time + HEARTBEAT) : time + STALL;
    this.pacer.set(this.closed ? Infinity : Math.min(this.busy ? this.silentAt : this.beatAt, look));
    const { waiting } = this;
    this.waiting = [];
    for (const fn of waiting) fn();
    host.changed();
  }

  /** Leaves the roster, so that no roll awaits this instance. It must hold nothing. */
  close(done: () => void): void {
    const { online } = this;
    this.closed = true;
    this.disconnected();
    this.connection = 0;
    if (online) this.host.send(this.state.request({ verb: 'leave' }), done);
    else done();
  }

  private get burstGap(): number {
    return BURST_GAP + BURST_GAP_PER_MEMBER * this.state.memory.size;
  }

  /** A short timeout needs more heartbeats. */
  private get period(): number {
    return Math.min(HEARTBEAT, this.state.relied / 4);
  }

  private send(action: Action): void {
    const { host, state, connection } = this;
    const sentAt = (this.sentAt = host.clock.now());
    const request = state.request(action);
    this.busy = true;
    // An early heartbeat does not shift the regular ones, or each piece of news would put the whole fleet in step.
    if (sentAt >= this.regularAt) this.regularAt = sentAt + this.period;
    this.beatAt = Math.min(this.regularAt, sentAt + this.period);
    this.silentAt = sentAt + HEARTBEAT_SILENCE + 2 * this.roundTrip;
    host.send(request, (view) => {
      if (connection !== this.connection || this.closed) return;
      const time = host.clock.now();
      this.busy = false;
      this.silentAt = Infinity;
      if (view instanceof Error) {
        this.error = view;
        this.beatAt = time + Math.min(BURST_GAP * 2 ** this.failures++, RECONNECT);
      } else {
        this.error = undefined;
        this.failures = 0;
        this.roundTrip = Math.min(time - sentAt, this.roundTrip + HEARTBEAT_SILENCE / 4);
        this.take(state.read(view, request, sentAt, time), view, time);
      }
      this.update();
    });
  }

  private take(step: Step, view: View, time: number): void {
    if (step === 'assert') return this.assert(view);
    if (typeof step !== 'number') return this.send(step);
    const { state, host } = this;
    this.beatAt = Math.min(this.beatAt, Math.max(time + step, this.sentAt + this.burstGap));
    const interval = Math.min(host.authority.interval(state.memory.size), state.relied / 3);
    const needed = Math.max(state.awaitsConfirmation, this.sentAt - interval + this.period / 2);
    if (host.authority.confirmedAt < needed) host.authority.confirm(needed);
  }

  private assert(view: View): void {
    const { connection } = this;
    this.busy = true;
    this.host.assertHolds((complete) => {
      if (connection !== this.connection || this.closed) return;
      this.busy = false;
      if (complete && this.entered) this.send(this.state.answer(view, this.host.clock.now()));
      else this.hint();
      this.update();
    });
  }
}
