import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { RESERVED } from '../../core/api/lock-key.js';
import { now, systemClock } from '../../core/runtime/clock.js';
import type { StoreClient } from '../../core/store/lock-store.js';
import { HEARTBEAT_SILENCE, LEAVE_TIMEOUT } from '../../core/store/timing.js';
import type { MemberHost } from '../roster/member-host.js';
import { Member } from '../roster/member.js';
import { namesIn, type Request, type View } from '../roster/roster.js';
import type { Target } from './connection/dial.js';
import { Link } from './connection/link.js';
import { isDemoted, isDenied, isReply, scriptFailure, TransientError } from './connection/redis-error.js';
import { Batcher } from './protocol/batcher.js';
import { Verb } from './protocol/codes.js';
import { Dispatcher, type Sender } from './protocol/dispatcher.js';
import { ignore, NO_CLAIM, Operation } from './protocol/operation.js';
import { Eviction } from './recovery/eviction.js';
import { Gate, type Server } from './recovery/gate.js';
import { caveatOf, greet, type Greeting } from './recovery/greeting.js';
import type { Holds } from './recovery/holds.js';
import { describeRoll, isFounding, PauseLog } from './recovery/pause-log.js';
import type { Candidate, PrimaryAuthority } from './recovery/read-back.js';
import { ReplicaAcks } from './recovery/replica-acks.js';
import { RosterClient, type ShardHomes } from './recovery/roster-client.js';
import { ServerClock } from './recovery/server-clock.js';
import { Sweeper } from './recovery/sweeper.js';
import { Watch } from './recovery/watch.js';

/** What all the primaries of one store share. */
export interface PrimaryContext extends Sender {
  readonly client: StoreClient;
  readonly holds: Holds;
  readonly heartbeatTimeout: number | undefined;
  readonly allowEviction: boolean;
  warnOnce(message: string): void;
  /** A primary's trust, or its readiness to grant, may have changed. */
  changed(): void;
  /** A primary may be on another server now. */
  moved(): void;
}

/** A primary's place in its topology. */
export interface PrimaryPlace<A extends PrimaryAuthority = PrimaryAuthority> {
  /** Where this primary is now. */
  target(): Target | undefined;
  authority(candidate: Candidate): A;
  readonly shard?: ShardHomes;
  /** A hint that the primary may be elsewhere. */
  unreachable?(): void;
}

/** The primary of one set of keys, whichever server that is at present, and this instance's place on its roster. */
export class Primary<A extends PrimaryAuthority = PrimaryAuthority> implements Server, Candidate, MemberHost {
  readonly name: string;
  readonly timeout: number | undefined;
  readonly link: Link<Greeting>;
  readonly member: Member;
  readonly roster: RosterClient;
  readonly authority: A;
  readonly eviction: Eviction;
  readonly acks: ReplicaAcks;
  readonly clock = systemClock;
  readonly serverClock = new ServerClock();
  private readonly watch: Watch;
  private readonly dispatcher: Dispatcher;
  private readonly batcher: Batcher;
  private readonly sweeper: Sweeper;
  private readonly pauses: PauseLog;
  /** Until when grants were last allowed, and since when they have not been. */
  private grantedUntil = -Infinity;
  private pausedAt: number | undefined;
  /** The epoch in which this connection was last tested for scripts with many keys. */
  private probed = '';
  private closed = false;

  constructor(
    private readonly place: PrimaryPlace<A>,
    private readonly context: PrimaryContext,
  ) {
    this.name = context.clientName;
    this.timeout = context.heartbeatTimeout;
    this.link = new Link({
      target: () => place.target(),
      greet: (socket) => greet(socket, place.shard !== undefined),
      up: (greeting, dialledAt) => this.up(greeting, dialledAt),
      down: (error) => this.down(error),
      warn: (message) => context.client.logger.warn(message),
    });
    this.roster = new RosterClient(context.prefix, this.name, place.shard);
    this.authority = place.authority(this);
    this.member = new Member(this);
    this.eviction = new Eviction(context.allowEviction);
    this.acks = new ReplicaAcks(this.link);
    this.watch = new Watch(this, () => context.holds.rewrite(this));
    this.dispatcher = new Dispatcher(this, new Gate(this), context);
    this.batcher = new Batcher((operations) => this.dispatcher.send(operations), this.link);
    this.sweeper = new Sweeper(context.prefix);
    this.pauses = new PauseLog(context.client.logger);
  }

  get replicas(): number {
    return this.watch.replicas;
  }

  target(): Target | undefined {
    return this.place.target();
  }

  submit(operation: Operation): void {
    this.batcher.add(operation);
  }

  problem(): Error | undefined {
    const { link, member, eviction, authority } = this;
    if (!link.client) return link.error;
    if (eviction.fault ?? member.error) return eviction.fault ?? member.error;
    if (now() < member.grantsUntil) return undefined;
    if (!member.entered) return new TransientError('Redis may have lost data, which is being checked');
    return new TransientError(member.state.roster!.open ? describeRoll(member.state) : authority.problem);
  }

  /** Connects to the place's target again, because that leads to another server now. */
  move(): void {
    // Instances that are still on the old server hear this, and look for themselves.
    this.link.client?.publish(this.context.prefix + RESERVED, '').catch(ignore);
    this.link.drop(new Error('another server has become the primary'));
    this.context.moved();
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    this.authority.close();
    await new Promise<void>((resolve) => {
      const timeout = systemClock.setTimeout(resolve, LEAVE_TIMEOUT);
      this.member.close(() => resolve(timeout.cancel()));
    });
    this.link.close();
  }

  newEpoch(): string {
    return randomBytes(12).toString('hex');
  }

  send(request: Request, done: (view: View | Error) => void): void {
    const { link } = this;
    const socket = link.client;
    link.request((client) => this.watch.send(client, request)).then(done, (error: Error) => {
      if (isDemoted(error) && link.client === socket) link.drop(error);
      done(isReply(error) ? scriptFailure(error) : error);
    });
    if (socket && request.verb === 'beat' && !this.eviction.allowsTtl) this.sweep(socket);
  }

  assertHolds(done: (complete: boolean) => void): void {
    this.context.holds.assert(this, done);
  }

  loseHolds(): void {
    this.context.holds.lose(this, 'Redis could not be reached within heartbeatTimeout');
  }

  longestTtl(): number {
    return this.context.holds.longestTtl();
  }

  entered(moved: boolean): void {
    if (moved) this.context.moved();
  }

  changed(): void {
    if (this.closed) return;
    const { member, context } = this;
    const time = now();
    const paused = time >= this.grantedUntil;
    this.grantedUntil = this.eviction.fault ? -Infinity : member.grantsUntil;
    context.changed();
    if (member.entered && !this.dispatcher.sharesScripts && this.probed !== member.state.epoch) this.probe();
    if (time >= this.grantedUntil) return this.logPause((this.pausedAt ??= time), time);
    this.pausedAt = undefined;
    if (!paused) return;
    this.pauses.resume(time);
    context.client.wakeAll();
  }

  private up(greeting: Greeting, dialledAt: number): void {
    if (this.closed) return;
    this.watch.greeted(greeting);
    const caveat = caveatOf(greeting, this.eviction.caveat);
    if (caveat) this.context.warnOnce(caveat);
    this.authority.connected(dialledAt);
    this.member.connected();
  }

  private down(error: Error): void {
    this.dispatcher.sharesScripts = false;
    this.probed = '';
    if (this.closed) return;
    if (!(error instanceof TransientError)) this.pauses.pause('down', () => `Redis is unavailable: ${error.message}`, now());
    if (this.member.online) this.member.disconnected();
    this.place.unreachable?.();
  }

  private probe(): void {
    const { link, roster } = this;
    const socket = link.client;
    this.probed = this.member.state.epoch;
    link
      .request((client) => roster.sharesScripts(client, this.probed))
      .then((shares) => (this.dispatcher.sharesScripts = shares && link.client === socket), ignore);
  }

  private logPause(since: number, time: number): void {
    const { state } = this.member;
    if (state.roster?.open) {
      if (!isFounding(state)) this.pauses.pause('roll', () => `Grants pause: ${describeRoll(state)}`, since);
    } else if (this.link.client && state.epoch !== '' && time > since + HEARTBEAT_SILENCE) {
      this.pauses.pause('down', () => `Grants pause: ${this.problem()?.message}`, since);
    }
  }

  /** The first instance on the list sweeps for all. */
  private sweep(socket: Redis): void {
    const { member, context } = this;
    if (!member.answered || namesIn(member.state.memory.list, 'present').some((name) => name < this.name)) return;
    this.sweeper.step(socket, this.roster.home).then(
      (keys) => keys.forEach((key) => this.submit(new Operation(Verb.inspect, key, NO_CLAIM, 0, ignore))),
      (error: Error) => isDenied(error) && context.warnOnce('Redis does not offer SCAN, so keys that crashed holders leave will stay'),
    );
  }
}
