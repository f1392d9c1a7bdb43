import { systemClock, type Timeout } from '../../core/runtime/clock.js';
import type { Failure, Granted } from '../../core/store/lock-store.js';
import { majorityOf } from '../roster/majority.js';

/** The answers of a quorum's nodes to one request, as they come in. It fails by itself once too many nodes have. */
export class Tally<A extends { readonly status: string }> {
  readonly majority: number;
  /** By node. */
  readonly answers: (A | Failure | undefined)[];
  open = true;
  private timeout: Timeout | undefined;

  constructor(
    readonly size: number,
    private readonly done: (answer: A | Failure) => void,
  ) {
    this.majority = majorityOf(size);
    this.answers = Array<undefined>(size).fill(undefined);
  }

  /** Says whether the outcome is still open. */
  record(index: number, answer: A | Failure): boolean {
    this.answers[index] = answer;
    if (answer.status === 'failed' && this.count('failed') > this.size - this.majority) this.fail();
    return this.open;
  }

  /** How many nodes gave this answer, or none yet. */
  count(status: A['status'] | 'failed' | undefined): number {
    let count = 0;
    for (const answer of this.answers) if (answer?.status === status) count++;
    return count;
  }

  /** Whether a majority gave one of these answers. `pending` stands for the nodes that have yet to answer. */
  carries(status: A['status'], other?: A['status'] | 'pending'): boolean {
    return this.count(status) + (other ? this.count(other === 'pending' ? undefined : other) : 0) >= this.majority;
  }

  all<S extends A['status'] | 'failed'>(status: S): Extract<A | Failure, { status: S }>[] {
    return this.answers.filter((answer) => answer?.status === status) as Extract<A | Failure, { status: S }>[];
  }

  /** The grant with the largest token. */
  highest(): A {
    return (this.all('granted') as unknown as Granted[]).reduce((best, one) => (one.token > best.token ? one : best)) as unknown as A;
  }

  settle(answer: A | Failure): void {
    if (!this.open) return;
    this.open = false;
    this.timeout?.cancel();
    this.done(answer);
  }

  /** Settles once every node has answered, or `patience` milliseconds after the first call. */
  settleSoon(patience: number, outcome: () => A): void {
    if (this.count(undefined) === 0) this.settle(outcome());
    else this.timeout ??= systemClock.setTimeout(() => this.settle(outcome()), patience);
  }

  /** The outcome when too few nodes agree. */
  fail(): void {
    if (!this.open) return;
    const failures = this.all('failed') as Failure[];
    const reason = failures[0]?.error.message ?? 'the nodes disagree';
    this.settle({
      status: 'failed',
      error: new Error(`fewer than ${this.majority} of the quorum's ${this.size} nodes are usable: ${reason}`),
      sent: failures.length < this.size || failures.some(({ sent }) => sent),
    });
  }
}

/** The results of at least a majority, and of the others that come within `patience` milliseconds after it. */
export function fromMajority<T>(requests: readonly Promise<T>[], patience: number): Promise<T[]> {
  type Results = { readonly status: 'ok'; readonly values: T[] };
  return new Promise((resolve, reject) => {
    const tally = new Tally<Results>(requests.length, (outcome) => (outcome.status === 'ok' ? resolve(outcome.values) : reject(outcome.error)));
    const merged = (): Results => ({ status: 'ok', values: tally.all('ok').flatMap(({ values }) => values) });
    requests.forEach(async (request, index) => {
      const answer = await request.then<Results, Failure>(
        (value) => ({ status: 'ok', values: [value] }),
        (error: Error) => ({ status: 'failed', error, sent: true }),
      );
      if (tally.record(index, answer) && tally.carries('ok')) tally.settleSoon(patience, merged);
    });
  });
}
