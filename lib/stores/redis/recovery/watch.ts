import { performance } from 'node:perf_hooks';
import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { HEARTBEAT, READ_BACK_PER_MEMBER, SLOW_READ_BACK } from '../../../core/store/timing.js';
import type { Request, View } from '../../roster/roster.js';
import { readInfo, type Info } from '../connection/info.js';
import { ignore } from '../protocol/operation.js';
import type { Server } from './gate.js';
import type { Greeting } from './greeting.js';

/** Sends a primary's heartbeats, and with them looks for the losses that its roster cannot show. */
export class Watch {
  /** How many replicas INFO lists. */
  replicas = 0;
  private infoAt = Infinity;

  constructor(
    private readonly server: Server,
    /** The held locks have to be written again. */
    private readonly rewrite: () => void,
  ) {}

  greeted(greeting: Greeting): void {
    this.server.roster.abilities = greeting;
    this.server.acks.live = greeting.acks;
    this.observe(greeting.info);
  }

  async send(socket: Redis, request: Request): Promise<View> {
    const { roster, acks, serverClock, member } = this.server;
    const askedAt = now();
    const steadyAt = performance.now();
    if (!roster.abilities.identifies && roster.abilities.hasWait) acks.count(socket).catch(ignore);
    const viewing = roster.send(socket, request).then((view) => {
      if (serverClock.observe(view.now, askedAt, steadyAt)) member.suspect("Redis's clock has stepped forward");
      return view;
    });
    if (askedAt < this.infoAt) return viewing;
    const [view, info] = await Promise.all([viewing, readInfo(socket)]);
    this.observe(info);
    return view;
  }

  private observe(info: Info): void {
    const { eviction, member } = this.server;
    // INFO costs Redis more than a heartbeat does, so a large fleet reads it less often.
    const pause = Math.min(Math.max(member.state.memory.size * READ_BACK_PER_MEMBER, HEARTBEAT / 2), SLOW_READ_BACK);
    this.infoAt = info.size > 0 ? now() + pause : Infinity;
    this.replicas = Number(info.get('connected_slaves') ?? 0);
    const news = eviction.observe(info);
    if (news === 'loss') member.suspect('Redis has evicted keys under a policy that can take a lock');
    if (news === 'assert') this.rewrite();
  }
}
