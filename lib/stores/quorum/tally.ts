import type { Failure } from '../../core/store/lock-store.js';

/** The answers of a quorum's nodes to one request, as they come in. */
export class Tally<A extends { readonly status: string }> {
  readonly majority: number;
  /** By node. */
  readonly answers: (A | undefined)[];
  private settled = false;

  constructor(
    readonly size: number,
    private readonly done: (answer: A) => void,
  ) {
    this.majority = majorityOf(size);
    this.answers = Array<A | undefined>(size).fill(undefined);
  }

  get open(): boolean {
    return !this.settled;
  }

  /** How many nodes gave this answer, or none yet. */
  count(status: A['status'] | undefined): number {
    let count = 0;
    for (const answer of this.answers) if (answer?.status === status) count++;
    return count;
  }

  all<S extends A['status']>(status: S): Extract<A, { status: S }>[] {
    return this.answers.filter((answer) => answer?.status === status) as Extract<A, { status: S }>[];
  }

  settle(answer: A): void {
    if (this.settled) return;
    this.settled = true;
    this.done(answer);
  }

  /** The outcome when too few nodes agree. */
  failure(): Failure {
    const failures = this.all('failed') as unknown as Failure[];
    const reason = failures[0]?.error.message ?? 'the nodes disagree';
    return {
      status: 'failed',
      error: new Error(`fewer than ${this.majority} of the quorum's ${this.size} nodes are usable: ${reason}`),
      sent: failures.length < this.size || failures.some(({ sent }) => sent),
    };
  }
}

export function majorityOf(size: number): number {
  return Math.floor(size / 2) + 1;
}

/** Once a majority has answered without agreeing, the others get this many milliseconds. */
export const STRAGGLER_TIME = 25;
