import { Dice } from './dice.js';

/** An app's process, as the scheduler sees it. */
export interface Process {
  readonly name: string;
  /** Its clock's rate, and that clock's reading when the run began. */
  readonly rate: number;
  readonly origin: number;
  frozenUntil: number;
  dead: boolean;
}

export interface Task {
  at: number;
  order: number;
  readonly process: Process | undefined;
  run: (() => void) | undefined;
  /** Runs even while its process is frozen, as the code that blocks an event loop does. */
  blocking?: boolean;
}

/** The servers' clock when a run begins. */
export const START = 1_800_000_000_000;

/** Simulated time, and everything that is due in it. One task runs at a time, with all the promises that it settles. */
export class World {
  time = 0;
  /** The process whose code is running. */
  current: Process | undefined;
  /** For the faults. What the library's own behaviour draws on is apart, so that a change there leaves a seed its faults. */
  readonly random: Dice;
  readonly noise: Dice;
  /** What went wrong first. It ends the run. */
  failure: { readonly kind: 'exclusion' | 'liveness' | 'error'; readonly text: string } | undefined;
  endsAt = Infinity;
  private readonly heap: Task[] = [];
  private order = 0;

  constructor(
    seed: number,
    readonly trace: ((line: string) => void) | undefined,
  ) {
    this.random = new Dice(`${seed}`);
    this.noise = new Dice(`noise ${seed}`);
  }

  log(text: string): void {
    this.trace?.(`${this.time.toFixed(1).padStart(9)} ${text}`);
  }

  fail(kind: 'exclusion' | 'liveness' | 'error', text: string): void {
    this.failure ??= { kind, text: `at ${Math.round(this.time)} ms, ${text}` };
  }

  at(at: number, run: () => void, process?: Process): Task {
    return this.push({ at: Math.max(at, this.time), order: 0, process, run, blocking: false });
  }

  after(ms: number, run: () => void, process?: Process): Task {
    return this.at(this.time + ms, run, process);
  }

  async run(): Promise<void> {
    while (!this.failure && this.heap.length > 0 && this.heap[0]!.at < this.endsAt) {
      const task = this.pop();
      const { process, run } = task;
      if (!run || process?.dead) continue;
      this.time = task.at;
      if (process && process.frozenUntil > task.at && !task.blocking) {
        task.at = process.frozenUntil;
        this.push(task);
        continue;
      }
      this.current = process;
      run();
      // A tick that is queued from a promise runs once no promise is left.
      if (process) await new Promise(nextTick);
    }
  }

  private push(task: Task): Task {
    const { heap } = this;
    task.order = this.order++;
    let index = heap.length;
    for (; index > 0 && precedes(task, heap[(index - 1) >> 1]!); index = (index - 1) >> 1) heap[index] = heap[(index - 1) >> 1]!;
    return (heap[index] = task);
  }

  private pop(): Task {
    const { heap } = this;
    const first = heap[0]!;
    const last = heap.pop()!;
    if (heap.length === 0) return first;
    let index = 0;
    for (let child = 1; child < heap.length; index = child, child = 2 * child + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
      if (!precedes(heap[child]!, last)) break;
      heap[index] = heap[child]!;
    }
    heap[index] = last;
    return first;
  }
}

function nextTick(resolve: (value?: unknown) => void): void {
  process.nextTick(resolve);
}

function precedes(a: Task, b: Task): boolean {
  return a.at < b.at || (a.at === b.at && a.order < b.order);
}
