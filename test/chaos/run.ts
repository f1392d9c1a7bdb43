import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startRedis } from '../../tools/redis-launcher.js';
import { ARENAS, type TopologyName } from './arenas.js';
import type { History } from './history.js';
import { readJournal } from './journal.js';
import type { LockerName } from './locker.js';
import { Participant } from './participant.js';
import { Random } from './random.js';
import { Register } from './register.js';
import { type Faults, Stage } from './stage.js';
import { jobsFor, LONGEST_TTL } from './workload.js';

export interface RunPlan {
  topology: TopologyName;
  /** Fixes the order of the faults, their lengths and the callers' choices. Timing still differs between runs. */
  seed: string;
  /** The run goes on until it has both this many faults and this many acquisitions. */
  faults: number;
  acquisitions: number;
  /** The kinds of fault to play. Default: all. */
  kinds?: string[];
  locker?: LockerName;
  workers: number;
  /** The longest rest of a caller between two locks, in milliseconds. */
  rest: number;
  /** Milliseconds without progress that count as a stall. */
  stallLimit: number;
  /** The longest pause in grants while Redis serves, in milliseconds, beyond the timeout of an absent worker. */
  outageLimit: number;
  /** Default: the library's. */
  heartbeatTimeout?: number;
  onFault?: (name: string, acquisitions: number) => void;
  /** Awaited once the workers have stopped, before their journals are read. */
  onStopped?: () => Promise<void>;
}

export interface Recording {
  history: History;
  /** What ended the run early: a worker that crashed, or servers that did not recover. */
  failure?: unknown;
}

/** Runs the workload under faults, and returns what happened. */
export async function record(plan: RunPlan): Promise<Recording> {
  const { seed, rest, locker = 'real', heartbeatTimeout, stallLimit, outageLimit } = plan;
  const dir = await mkdtemp(join(tmpdir(), 'nestjs-redis-lock-chaos-'));
  const [{ topology, faults }, registerServer] = await Promise.all([ARENAS[plan.topology](dir), startRedis()]);
  const register = new Register(registerServer.url);
  const jobs = jobsFor(plan.topology);
  const participants = Array.from({ length: plan.workers }, (_, worker) => {
    return new Participant({ worker, seed, locker, jobs, rest, heartbeatTimeout, registerUrl: registerServer.url }, topology, dir);
  });
  const limits = { stallLimit, outageLimit, timeout: heartbeatTimeout ?? LONGEST_TTL };
  const stage = new Stage(participants, new Random(`${seed} ${plan.topology}`), jobs, limits);
  try {
    const failure = await perform(plan, stage, faults).catch((error: unknown) => error);
    await Promise.all(participants.map((participant) => participant.stop()));
    await plan.onStopped?.();
    const holds = await Promise.all(participants.flatMap(({ journals }) => journals).map(readJournal));
    const writes = await register.writes();
    const { demands, uptimes } = stage;
    return { history: { holds: holds.flat(), writes, demands, uptimes, faults: stage.faults }, failure };
  } finally {
    register.close();
    await Promise.all([topology.stop(), registerServer.stop(), rm(dir, { recursive: true })]);
  }
}

async function perform(plan: RunPlan, stage: Stage, faults: Faults): Promise<void> {
  const kinds = Object.keys(faults).filter((kind) => plan.kinds?.includes(kind) ?? true);
  if (kinds.length === 0) throw new Error(`The faults of ${plan.topology} are: ${Object.keys(faults).join(', ')}`);
  const acquisitions = (): number => stage.participants.reduce((sum, each) => sum + each.acquisitions, 0);
  await Promise.all(stage.participants.map((participant) => participant.start()));
  await stage.expectProgress();

  // Dealt like cards, so that every kind comes up before any comes up again.
  const deck: string[] = [];
  while (!stage.hasStalled && (stage.faults.length < plan.faults || acquisitions() < plan.acquisitions)) {
    if (deck.length === 0) deck.push(...stage.random.shuffle(kinds));
    const kind = deck.pop()!;
    plan.onFault?.(kind, acquisitions());
    await stage.play(kind, faults[kind]!);
  }
}
