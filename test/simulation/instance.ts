import type { AcquireAnswer, HeldClaim, StoreConnection } from '../../lib/core/store/lock-store.js';
import type * as Timing from '../../lib/core/store/timing.js';
import type * as Stores from '../../lib/stores/create-store.js';
import type { Product } from './product.js';
import { START, type Process, type World } from './world.js';

/** A lock from its grant to its end, kept as the library's lease keeps it. */
export interface Hold extends HeldClaim {
  readonly owner: Instance;
  ttl: number;
  expiresAt: number;
  validUntil: number;
  ended: boolean;
  renewing: boolean;
  /** Who was granted the key while this hold lasted. */
  rival?: string;
}

export interface Observer {
  granted(hold: Hold): void;
  ended(hold: Hold, lost: boolean): void;
  /** The store says that it grants again. */
  resumed(instance: Instance): void;
}

/** One app instance: the library's own store, under a plain stand-in for the core. */
export class Instance implements Process {
  readonly rate: number;
  readonly origin: number;
  frozenUntil = 0;
  dead = false;
  closing = false;
  readonly holds = new Map<number, Hold>();
  private readonly world: World;
  private readonly timing: typeof Timing;
  private readonly asking = new Set<number>();
  private store!: StoreConnection;
  private ids = 0;

  constructor(
    readonly name: string,
    private readonly product: Product,
    options: Stores.StoreOptions,
    private readonly observer: Observer,
  ) {
    const world = (this.world = product.network.world);
    this.rate = world.random.between(0.996, 1.004);
    this.origin = START + world.random.between(-5000, 5000);
    this.timing = product.load('core/store/timing.js');
    const wake = (_: string, id: number): boolean => {
      const hold = this.holds.get(id);
      if (hold) this.renew(hold);
      return hold !== undefined || this.asking.has(id);
    };
    const logger = { warn: (line: string) => world.log(`${name} logs: ${line}`), error: (line: string) => world.fail('error', line) };
    const client = { name, logger, wake, wakeAll: () => observer.resumed(this), held: () => [...this.holds.values()] };
    this.after(0, () => (this.store = product.load<typeof Stores>('stores/create-store.js').createStore(options).connect(client)));
  }

  after(ms: number, run: () => void): void {
    this.world.after(ms, run, this);
  }

  /** One attempt. */
  acquire(key: string, ttl: number, done: (answer: AcquireAnswer, hold?: Hold) => void): void {
    const sentAt = this.now;
    const claim = { key, id: ++this.ids, kind: 'write', permits: 1, label: undefined, ttl, token: 0 } as const;
    this.asking.add(claim.id);
    this.store.acquire({ ...claim, minHold: 0, leaseMs: ttl, queue: false, since: sentAt, sentAt, waited: false, wantsSpares: false }, (answer) => {
      this.asking.delete(claim.id);
      if (answer.status !== 'granted' || this.now >= sentAt + this.timing.validFor(ttl) || this.closing) {
        if (answer.status === 'busy' ? answer.queued : answer.status !== 'failed' || answer.sent) this.store.release(claim, 0, () => {});
        return done(answer);
      }
      const { token } = answer;
      const lose = (reason: string): void => this.end(hold, reason);
      const hold: Hold = { ...claim, token, firstToken: token, owner: this, expiresAt: 0, validUntil: 0, keepUntil: 0, ended: false, renewing: false, lose };
      this.holds.set(hold.id, hold);
      this.confirm(hold, sentAt, ttl);
      this.observer.granted(hold);
      done(answer, hold);
    });
  }

  /** Renews, and with another `ttl` extends. */
  renew(hold: Hold, ttl = hold.ttl): void {
    const sentAt = this.now;
    if (!this.lives(hold) || hold.renewing) return;
    hold.renewing = true;
    this.store.renew(hold, Math.max(ttl, Math.ceil(hold.expiresAt - sentAt)), ({ status }) => {
      hold.renewing = false;
      if (status === 'gone') this.end(hold, 'gone');
      if (!this.lives(hold)) return;
      if (status === 'failed') return this.after(this.timing.renewalRetry(hold.ttl), () => this.renew(hold));
      hold.ttl = ttl;
      this.confirm(hold, sentAt, ttl);
    });
  }

  /** What `assertHeld()` would do now: pass, throw, or throw until the promise has settled. */
  check(hold: Hold): boolean | Promise<void> {
    const doubt = this.lives(hold) ? this.store.doubt(hold, this.now) : undefined;
    return !hold.ended && (doubt ?? true);
  }

  /** With a reason, the holder is told of a loss. */
  end(hold: Hold, reason?: string): void {
    if (hold.ended) return;
    hold.ended = true;
    this.holds.delete(hold.id);
    this.world.log(`${this.name} ${reason ? `loses ${hold.key}: ${reason}` : `releases ${hold.key}`}`);
    this.observer.ended(hold, reason !== undefined);
    this.store.release(hold, 0, () => {});
  }

  close(): void {
    this.closing = true;
    this.after(0, () => {
      for (const hold of this.holds.values()) this.end(hold);
      void this.store.close().then(() => (this.dead = true));
    });
  }

  private get now(): number {
    return this.product.clock.now();
  }

  private lives(hold: Hold): boolean {
    if (this.now >= hold.validUntil) this.end(hold, 'its lease ran out');
    return !hold.ended;
  }

  private confirm(hold: Hold, sentAt: number, ttl: number): void {
    const validUntil = (hold.validUntil = Math.max(hold.validUntil, sentAt + this.timing.validFor(ttl)));
    hold.expiresAt = Math.max(hold.expiresAt, sentAt + ttl);
    const { expiresAt } = hold;
    this.after(sentAt + this.timing.renewalInterval(ttl) - this.now, () => hold.expiresAt === expiresAt && this.renew(hold));
    this.after((validUntil - this.now) / this.rate + 0.01, () => this.lives(hold));
  }
}
