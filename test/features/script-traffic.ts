import { PLACE_TTL } from '../../lib/core/store/timing.js';
import type { Claim } from '../../lib/core/store/lock-store.js';
import { Assert, Place, Verb } from '../../lib/stores/redis/protocol/codes.js';
import { ignore, NO_CLAIM, Operation, type Reply } from '../../lib/stores/redis/protocol/operation.js';
import type { Random } from '../chaos/random.js';

export const EPOCH = 'epoch';
export const KEYS = ['a', 'b'];

// One name is the end of another, and one id the start of another, since the fast pass compares text.
const CLIENTS = ['one:1:host#', 'none:1:host#', 'two:22:other%20host#'];
const IDS = [1, 10, 11];
const LABELS = [undefined, undefined, 'Orders.pay', '', `%1 ;p=2/3\nh w 1 1 ${CLIENTS[0]}1`];
const MIXES: Pick<Claim, 'kind' | 'permits'>[][] = [
  [{ kind: 'write', permits: 1 }],
  [{ kind: 'read', permits: 1 }],
  [{ kind: 3, permits: 1 }],
  [{ kind: 12, permits: 1 }],
  [1, 1, 2, 3].map((permits) => ({ kind: 3, permits })),
  [2, 3, 12].map((kind) => ({ kind, permits: 1 })),
  (['read', 'read', 'write'] as const).map((kind) => ({ kind, permits: 1 })),
];
/** Microseconds between two calls. Most are short, and some outlast a place in the queue or a lease. */
const STEPS = [1, 7, 90, 90, 900, 900, 900, 20_000, 20_000, 150_000, 150_000, 150_000, PLACE_TTL * 1000, 3_000_000];

interface Actor {
  client: string;
  claim: Claim;
  state: 'idle' | 'waiting' | 'holding';
}

export interface ScriptInput {
  micros: number;
  keys: string[];
  args: (string | number)[];
  operations: Operation[];
}

/** Calls of the lock script, mostly as clients make them, and now and then out of turn, as a repeat or a late request is. */
export class Traffic {
  private micros: number;
  private readonly actors: Actor[];
  private readonly mix: (typeof MIXES)[number];
  private readonly settings: string;
  private asked: Actor[] = [];

  constructor(private readonly random: Random) {
    this.micros = 1_800_000_000_000_000 + random.pick([0, 999_990, 123_456]);
    this.mix = random.pick([...MIXES, MIXES.flat()]);
    this.settings = `${random.pick([1, 1, 0])} ${random.pick([0, 0, 300])} ${random.pick([0, 0, this.micros + 200_000])} wake:`;
    const all = CLIENTS.flatMap((client) => IDS.map((id): Actor => ({ client, claim: { ...NO_CLAIM, id }, state: 'idle' })));
    this.actors = random.shuffle(all).slice(0, random.pick([1, 2, 3, 5, 9]));
    for (const actor of this.actors) this.renewClaim(actor, random.pick([...KEYS, 'a', 'a']));
  }

  next(): ScriptInput {
    const { random } = this;
    const micros = (this.micros += random.pick(STEPS));
    const { client } = random.pick(this.actors);
    this.asked = random.shuffle(this.actors.filter((actor) => actor.client === client)).slice(0, random.pick([1, 1, 3]));
    const operations = this.asked.map((actor) => this.operationOf(actor));
    const epoch = this.rarely() ? 'lost' : random.pick([EPOCH, '']);
    const notAfter = Math.floor(micros / 1000) + (this.rarely() ? -1 : 2000);
    const orders = operations.flatMap((operation) => {
      const framed = operation.encode(this.rarely() ? micros + random.pick([-5, 5000]) : 0, EPOCH);
      return framed.split('\r\n').filter((_, index) => index % 2 === 1);
    });
    const keys = [...operations.map(({ key }) => key), ...(epoch ? ['roster'] : [])];
    return { micros, keys, args: [notAfter, client, this.settings, epoch, ...orders], operations };
  }

  /** Lets the clients act on the replies to the last call. */
  hear({ operations }: ScriptInput, replies: Reply[]): void {
    for (const [index, operation] of operations.entries()) {
      const actor = this.asked[index]!;
      const answer = operation.decode(replies[index]!);
      if (answer.status === 'granted') {
        actor.state = 'holding';
        actor.claim = { ...actor.claim, token: answer.token, firstToken: answer.token };
      } else if (operation.verb === Verb.acquire && actor.state === 'idle') actor.state = 'waiting';
      else if (operation.verb === Verb.release && !this.rarely()) this.renewClaim(actor, operation.key);
    }
  }

  private rarely(): boolean {
    return this.random.between(0, 1) < 0.04;
  }

  private renewClaim(actor: Actor, key: string): void {
    const { random } = this;
    const [ttl, label] = [random.pick([100, 2000, 10_000]), random.pick(LABELS)];
    actor.claim = { key, id: actor.claim.id, ...random.pick(this.mix), label, ttl, token: 0 };
    actor.state = 'idle';
  }

  private operationOf(actor: Actor): Operation {
    const { random } = this;
    const { acquire, renew, release } = Verb;
    const usual = { idle: [acquire], waiting: [acquire, acquire, acquire, acquire, release], holding: [renew, release] };
    const verb = random.pick<Verb>(random.between(0, 1) < 0.15 ? Object.values(Verb) : usual[actor.state]);
    // The caller at the head of a process's queue can change, and a lease can pass to another.
    if (random.between(0, 1) < 0.1) actor.claim = { ...actor.claim, label: random.pick(LABELS) };
    if (actor.state === 'holding' && random.between(0, 1) < 0.2) actor.claim = { ...actor.claim, token: actor.claim.token + 3 };
    const { claim } = actor;
    const linger = verb === release && random.pick([0, 0, 0, 0, 0, 0, 50, 2000]);
    const cooling = Boolean(linger) && random.pick([true, false]);
    const ms = linger === false ? random.pick([claim.ttl, claim.ttl, claim.ttl, 500]) : linger;
    const operation = new Operation(verb, claim.key, { ...claim, cooling }, ms, ignore);
    if (verb === acquire) {
      operation.flag = random.pick([...Object.values(Place), Place.wanted, actor.state === 'idle' ? Place.wanted : Place.expected]);
      operation.spares = typeof claim.kind === 'number' && random.pick([true, false]);
      if (random.between(0, 1) < 0.15) operation.rank = random.pick([1, 2, Math.floor(this.micros / 1000)]);
    } else if (verb === renew) operation.flag = random.pick([...Object.values(Assert), Assert.never]);
    else if (verb === release && claim.token === claim.firstToken) operation.token = 0;
    else if (verb === Verb.handOver || verb === Verb.takeOver) operation.ticket = 'ticket';
    else if (verb === Verb.revoke) {
      const target = random.pick(this.actors);
      operation.id = target.client + target.claim.id;
    }
    // Only a holder renews or hands over, and it has a token.
    if (claim.token === 0 && (verb === renew || verb === Verb.handOver)) operation.token = this.micros - 50;
    return operation;
  }
}
