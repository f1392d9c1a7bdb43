import { Command } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { ACK_TIMEOUT, CLOCK_STEP, REQUEST_TTL } from '../../../core/store/timing.js';
import { codeOf, isDemoted, isReply, sanitized } from '../connection/redis-error.js';
import type { Call, Gate, Server } from '../recovery/gate.js';
import { REPLY, Verb } from './codes.js';
import { ignore, type Operation, type Reply } from './operation.js';
import { asciiBulk, bulk, bulkKeys, frameCall, ScriptCall } from './script-call.js';
import { expectReply, writeAhead } from './write-ahead.js';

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

/** What the operations that are sent together share. */
interface Batch extends Call {
  readonly tokenFloor: number;
  readonly settings: string;
  /** Whether any of them promises a lease, so that the epoch has to be checked. */
  readonly promises: boolean;
  /** Whether each has a script to itself. */
  readonly split: boolean;
  readonly withSource: boolean;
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

  send(operations: readonly Operation[], split = !this.sharesScripts, withSource = false): void {
    const { link, member, acks, serverClock } = this.server;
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

    const notAfter = Math.min(time + REQUEST_TTL, takes ? member.grantsUntil : Infinity);
    const batch: Batch = {
      socket,
      epoch: member.state.epoch,
      answered: member.answered,
      leastToken: takes ? serverClock.leastToken() : 0,
      tokenFloor: serverClock.tokenFloor(time),
      settings: this.settings(time, notAfter),
      promises,
      split,
      withSource,
    };
    if (allowed.length <= BATCH_SIZE) return this.write(batch, allowed);
    for (let from = 0; from < allowed.length; from += BATCH_SIZE) this.write(batch, allowed.slice(from, from + BATCH_SIZE));
  }

  /** Writes one script for these operations, or one for each, and then whatever has to confirm them. */
  private write(batch: Batch, operations: readonly Operation[]): void {
    const { link, member, acks, roster } = this.server;
    const { socket, epoch, promises, split } = batch;
    const checksAfter = promises && split && !member.state.homeless;
    if (split) socket.stream.cork();
    const calls = split ? this.writeEach(batch, operations) : [this.writeOne(batch, operations)];
    link.sent();
    const check = checksAfter && roster.hasEpoch(socket, epoch).catch(() => false);
    const acknowledged = promises && acks.live > 0 && acks.confirm();
    if (split) socket.stream.uncork();

    const settle = (intact: unknown): void => {
      link.heard(socket);
      const time = now();
      for (let index = 0; index < calls.length; index++) {
        const { outcome } = calls[index]!;
        const own = split ? [operations[index]!] : operations;
        if (outcome instanceof Error) this.recover(batch, own, outcome, intact !== false);
        else this.answer(batch, own, outcome as number | Reply[], intact !== false, time);
      }
    };
    // Replies come in order, so the last one stands for all.
    const last: Promise<unknown> = check || calls.at(-1)!.promise;
    void (acknowledged ? acknowledged.then(() => last) : last).then(settle);
  }

  private writeOne({ socket, epoch, promises, tokenFloor, settings, withSource }: Batch, operations: readonly Operation[]): ScriptCall {
    const keys = bulkKeys(operations);
    let orders = '';
    for (const operation of operations) orders += operation.encode(tokenFloor, epoch);
    const head = promises ? keys + this.rosterKey() + settings + asciiBulk(epoch) : keys + settings + NO_EPOCH;
    writeAhead(socket, frameCall(withSource, operations.length, operations.length + Number(promises), head + orders));
    return expectReply(socket, new ScriptCall(withSource));
  }

  /** The calls are gathered into one write, as ioredis's own pipelines are. */
  private writeEach({ socket, epoch, tokenFloor, settings, withSource }: Batch, operations: readonly Operation[]): ScriptCall[] {
    const shared = settings + NO_EPOCH;
    let text = '';
    const calls = operations.map((operation) => {
      if (operation.asking) {
        const asking = expectReply(socket, new Command('asking'));
        asking.promise.catch(ignore);
        text += asking.toWritable(socket.stream);
      }
      text += frameCall(withSource, 1, 1, bulk(operation.key) + shared + operation.encode(tokenFloor, epoch));
      return expectReply(socket, new ScriptCall(withSource));
    });
    writeAhead(socket, text);
    return calls;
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

  private answer(call: Call, operations: readonly Operation[], replies: number | Reply[], intact: boolean, time: number): void {
    for (let index = 0; index < operations.length; index++) {
      const operation = operations[index]!;
      const reply = typeof replies === 'number' ? replies : replies[index]!;
      if (reply === REPLY.stale || reply === REPLY.late) this.gate.refused(operation, time);
      else this.gate.receive(operation, operation.decode(reply), call, intact, time);
    }
  }

  private recover({ socket, split, withSource }: Batch, operations: readonly Operation[], error: Error, intact: boolean): void {
    const { link, member } = this.server;
    const code = codeOf(error);
    if (code === 'NOSCRIPT' && !withSource) return this.send(operations, split, true);
    if (code === 'CROSSSLOT' && !split) {
      this.sharesScripts = false;
      return this.send(operations);
    }
    // One key that is refused must not fail the others.
    if (code === 'NOPERM' && operations.length > 1) return this.send(operations, true);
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
