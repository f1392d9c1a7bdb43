import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { REQUEST_TTL } from '../../../core/store/lock-store.js';
import { ACK_TIMEOUT, type Confirmation } from '../guards/replica-acks.js';
import type { Guards } from '../guards/guards.js';
import type { Link } from '../connection/link.js';
import { ignore, Verb, type Operation, type Reply } from './operation.js';
import { isReply, sanitized } from '../connection/redis-error.js';
import { bulk, ScriptCall } from './script-call.js';

/** Small enough that Redis works on one batch while Node reads the reply to another. */
const BATCH_SIZE = 64;

/** What a dispatcher needs to know of the store that it sends for. */
export interface Sender {
  readonly clientName: string;
  readonly channels: string;
  /** Set on a Cluster, where a script may touch only one slot. */
  readonly redirect: ((operation: Operation, error: Error) => void) | undefined;
}

interface Call {
  readonly operations: readonly Operation[];
  readonly client: Redis;
  readonly recovering: boolean;
  readonly withSource: boolean;
}

/** Turns operations into script calls on one primary, and its replies into answers. */
export class Dispatcher {
  private batchSize: number;
  private last = { notAfter: 0, slack: 0, ttl: false, framed: '' };

  constructor(
    private readonly link: Link,
    private readonly guards: Guards,
    private readonly sender: Sender,
  ) {
    this.batchSize = sender.redirect ? 1 : BATCH_SIZE;
  }

  send(operations: readonly Operation[], size = this.batchSize, withSource = false): void {
    const { link, guards } = this;
    const { acks, grace } = guards;
    const { client } = link;
    const time = now();
    const allowed: Operation[] = [];
    let shortestLease = Infinity;
    let promises = false;
    for (const operation of operations) {
      if (operation.verb === Verb.renew) shortestLease = Math.min(shortestLease, operation.lease);
      const refusal = client ? guards.refusal(operation, time) : link.error;
      if (refusal) process.nextTick(() => operation.fail(refusal, false));
      else {
        allowed.push(operation);
        promises ||= operation.promises;
      }
    }
    if (shortestLease < Infinity) {
      link.hurry(Math.max(shortestLease / 4, acks.needed ? 2 * ACK_TIMEOUT : 100), Math.max(shortestLease / 10, 30));
    }
    if (!client) return;

    const recovering = grace.recovering(time);
    let confirmation: Promise<Confirmation> | undefined;
    const corked = size === 1 && allowed.length > 1;
    if (corked) client.stream.cork();
    for (let from = 0; from < allowed.length; from += size) {
      const batch = allowed.length <= size ? allowed : allowed.slice(from, from + size);
      const call: Call = { operations: batch, client, recovering, withSource };
      link.sent();
      this.run(call, time).then(
        (replies) => {
          link.heard(client);
          if (confirmation) void confirmation.then((confirmed) => this.answer(call, replies, confirmed));
          else this.answer(call, replies);
        },
        (error: Error) => {
          link.heard(client);
          this.recover(call, error);
        },
      );
    }
    if (promises && acks.needed) confirmation = acks.confirm(time);
    if (corked) client.stream.uncork();
  }

  private run({ operations, client, recovering, withSource }: Call, time: number): Promise<number | Reply[]> {
    const { clock } = this.guards;
    const tokenFloor = clock.tokenFloor(time);
    let keys = '';
    let orders = '';
    for (const operation of operations) {
      keys += bulk(operation.key);
      orders += operation.encode(recovering, tokenFloor);
    }
    if (operations[0]!.asking) client.asking().catch(ignore);
    const call = new ScriptCall(withSource, operations.length, keys + this.settings(time) + orders);
    return client.sendCommand(call) as Promise<number | Reply[]>;
  }

  /** The script's first three arguments, which seldom change. */
  private settings(time: number): string {
    const { clock, eviction } = this.guards;
    const notAfter = clock.at(time) + REQUEST_TTL;
    const slack = clock.slack(time);
    const { last, sender } = this;
    if (last.notAfter === notAfter && last.slack === slack && last.ttl === eviction.allowsTtl) return last.framed;
    const framed = [
      `${notAfter}`,
      `${sender.clientName}#`,
      `${eviction.allowsTtl ? 1 : 0} ${slack} ${sender.channels}`,
    ];
    this.last = { notAfter, slack, ttl: eviction.allowsTtl, framed: framed.map(bulk).join('') };
    return this.last.framed;
  }

  private answer({ operations, recovering }: Call, replies: number | Reply[], confirmed?: Confirmation): void {
    for (let index = 0; index < operations.length; index++) {
      const operation = operations[index]!;
      const answer = operation.decode(typeof replies === 'number' ? replies : replies[index]!, recovering);
      if (confirmed?.grants && answer.status === 'granted') {
        this.send([operation.yielding(answer.token)]);
        operation.fail(confirmed.grants, true);
      } else if (confirmed?.renewals && answer.status === 'ok' && operation.promises) {
        operation.fail(confirmed.renewals, true);
      } else operation.finish(answer);
    }
  }

  private recover({ operations, client, withSource }: Call, error: Error): void {
    const { link } = this;
    const code = isReply(error) ? error.message.split(' ', 1)[0] : undefined;
    if (code === 'NOSCRIPT' && !withSource) return this.send(operations, operations.length, true);
    // A proxy can make many shards look like one server.
    if (code === 'CROSSSLOT') this.batchSize = 1;
    // One key that is refused must not fail the others.
    if ((code === 'NOPERM' || code === 'CROSSSLOT') && operations.length > 1) return this.send(operations, 1);
    if ((code === 'MOVED' || code === 'ASK') && this.sender.redirect)
      return this.sender.redirect(operations[0]!, error);
    // A demoted server, or one whose clock has jumped, has to be met afresh.
    if (code && /^LATE|READONLY/.test(error.message) && link.client === client) link.drop(error);
    const cause = code || link.client ? sanitized(error) : link.error;
    for (const operation of operations) operation.fail(cause, true);
  }
}
