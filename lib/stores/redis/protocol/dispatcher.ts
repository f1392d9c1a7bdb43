import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { REQUEST_TTL } from '../../../core/store/timing.js';
import { ACK_TIMEOUT, CLOCK_STEP } from '../../roster/timing.js';
import { codeOf, isDemoted, isReply, sanitized } from '../connection/redis-error.js';
import type { Call, Gate, Server } from '../recovery/gate.js';
import { REPLY, Verb } from './codes.js';
import { ignore, type Operation, type Reply } from './operation.js';
import { asciiBulk, bulk, ScriptCall } from './script-call.js';

/** Small enough that Redis works on one batch while Node reads the reply to another. */
const BATCH_SIZE = 64;

const NO_EPOCH = asciiBulk('');

/** What a dispatcher needs to know of the store that it sends for. */
export interface Sender {
  readonly clientName: string;
  readonly prefix: string;
  /** Follows a Cluster's MOVED or ASK. */
  readonly redirect: ((operation: Operation, error: Error) => void) | undefined;
}

/** Turns operations into script calls on one primary, and hands the replies to its gate. */
export class Dispatcher {
  /** Whether a script may have many keys, and so check the epoch itself. If not, a check follows it on the socket. */
  sharesScripts = false;
  private readonly client: string;
  private last = { ttl: false, slack: -1, ghosts: 0, framed: '' };
  private home = { key: '', framed: '' };

  constructor(
    private readonly server: Server,
    private readonly gate: Gate,
    private readonly sender: Sender,
  ) {
    this.client = bulk(`${sender.clientName}#`);
  }

  send(operations: readonly Operation[], size = this.sharesScripts ? BATCH_SIZE : 1, withSource = false): void {
    const { link, member, acks, roster } = this.server;
    const time = now();
    const allowed: Operation[] = [];
    let shortestLease = Infinity;
    let promises = false;
    let takes = false;
    for (const operation of operations) {
      if (operation.verb === Verb.renew) shortestLease = Math.min(shortestLease, operation.claim.ttl);
      if (!this.gate.admits(operation, time)) continue;
      allowed.push(operation);
      promises ||= operation.promises;
      takes ||= operation.takes;
    }
    if (shortestLease < Infinity) {
      link.hurry(Math.max(shortestLease / 4, acks.live ? 2 * ACK_TIMEOUT : 100), Math.max(shortestLease / 10, 30));
    }
    const socket = link.client;
    if (!socket || allowed.length === 0) return;

    const { epoch, homeless } = member.state;
    const checksInside = promises && this.sharesScripts;
    const checksAfter = promises && !checksInside && !homeless;
    const notAfter = Math.min(time + REQUEST_TTL, takes ? member.grantsUntil : Infinity);
    const settings = this.settings(time, notAfter) + (checksInside ? asciiBulk(epoch) : NO_EPOCH);
    const call: Call = { socket, epoch, answered: member.answered, leastToken: takes ? this.server.serverClock.leastToken() : 0 };
    let check: Promise<boolean> | undefined;
    const corked = allowed.length > size || checksAfter;
    if (corked) socket.stream.cork();
    for (let from = 0; from < allowed.length; from += size) {
      const batch = allowed.length <= size ? allowed : allowed.slice(from, from + size);
      link.sent();
      this.run(socket, batch, settings, checksInside, withSource, time).then(
        (replies) => {
          link.heard(socket);
          if (check) void check.then((intact) => this.answer(call, batch, replies, intact));
          else this.answer(call, batch, replies, true);
        },
        (error: Error) => {
          link.heard(socket);
          if (check) void check.then((intact) => this.recover(socket, batch, error, withSource, intact));
          else this.recover(socket, batch, error, withSource, true);
        },
      );
    }
    if (checksAfter) check = link.request(() => roster.hasEpoch(socket, epoch)).catch(() => false);
    if (promises && acks.live) {
      const intact = check ?? true;
      check = acks.confirm().then(() => intact);
    }
    if (corked) socket.stream.uncork();
  }

  private run(
    socket: Redis,
    operations: readonly Operation[],
    settings: string,
    withRoster: boolean,
    withSource: boolean,
    time: number,
  ): Promise<number | Reply[]> {
    const tokenFloor = this.server.serverClock.tokenFloor(time);
    let keys = '';
    let orders = '';
    for (const operation of operations) {
      keys += bulk(operation.key);
      orders += operation.encode(tokenFloor, this.server.member.state.epoch);
    }
    if (withRoster) keys += this.rosterKey();
    if (operations[0]!.asking) socket.asking().catch(ignore);
    const call = new ScriptCall(withSource, operations.length, operations.length + Number(withRoster), keys + settings + orders);
    return socket.sendCommand(call) as Promise<number | Reply[]>;
  }

  private rosterKey(): string {
    const key = this.server.roster.home;
    if (key !== this.home.key) this.home = { key, framed: bulk(key) };
    return this.home.framed;
  }

  /** The script's first three arguments. */
  private settings(time: number, notAfter: number): string {
    const { serverClock, eviction, member } = this.server;
    const ttl = eviction.allowsTtl;
    const slack = serverClock.slack(time);
    const ghosts = member.state.roster?.since ?? 0;
    if (this.last.ttl !== ttl || this.last.slack !== slack || this.last.ghosts !== ghosts) {
      const framed = this.client + bulk(`${Number(ttl)} ${slack} ${(ghosts + CLOCK_STEP) * 1000} ${this.sender.prefix}`);
      this.last = { ttl, slack, ghosts, framed };
    }
    return asciiBulk(`${serverClock.at(notAfter)}`) + this.last.framed;
  }

  private answer(call: Call, operations: readonly Operation[], replies: number | Reply[], intact: boolean): void {
    const time = now();
    for (let index = 0; index < operations.length; index++) {
      const operation = operations[index]!;
      const reply = typeof replies === 'number' ? replies : replies[index]!;
      if (reply === REPLY.stale || reply === REPLY.late) this.gate.refused(operation, time);
      else this.gate.receive(operation, operation.decode(reply), call, intact, time);
    }
  }

  private recover(socket: Redis, operations: readonly Operation[], error: Error, withSource: boolean, intact: boolean): void {
    const { link, member } = this.server;
    const code = codeOf(error);
    if (code === 'NOSCRIPT' && !withSource) return this.send(operations, this.sharesScripts ? BATCH_SIZE : 1, true);
    if (code === 'CROSSSLOT' && this.sharesScripts) {
      this.sharesScripts = false;
      return this.send(operations);
    }
    // One key that is refused must not fail the others.
    if (code === 'NOPERM' && operations.length > 1) return this.send(operations, 1);
    if ((code === 'MOVED' || code === 'ASK') && this.sender.redirect) {
      // ASK says only that the key is not here, which after a loss of data means nothing.
      if (code === 'ASK' && !intact && operations[0]!.promises) return this.gate.refused(operations[0]!, now());
      return this.sender.redirect(operations[0]!, error);
    }
    if (isDemoted(error) && link.client === socket) link.drop(error);
    else if (isReply(error)) member.hint();
    const cause = code || link.client ? sanitized(error) : link.error;
    for (const operation of operations) {
      operation.sent ||= code !== 'NOPERM';
      operation.fail(cause);
    }
  }
}
