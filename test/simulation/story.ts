import { Node } from './model/node.js';
import type { Harm } from './plan.js';
import type { Scenario } from './scenario.js';
import { KEYS } from './workload.js';

/**
 * One step of a story: a fixed order of faults around one key, for a race that chance alone seldom brings about.
 * A number is a pause. The seed still decides the latencies, and what a named fault leaves open.
 */
export type Step = number | ((scenario: Scenario, next: () => void) => void);

/** In a Cluster it starts on the server `redis0`. */
const PRIZE = KEYS[0]!;

const RETRY = 40;

export function tell(scenario: Scenario, [step, ...rest]: readonly Step[], done: () => void): void {
  const next = (): void => tell(scenario, rest, done);
  if (step === undefined) done();
  else if (typeof step === 'number') scenario.world.after(step, next);
  else step(scenario, next);
}

/** The instance asks for the key until it has it, and the story waits for that. */
export function take(app: number, ttl?: number): Step {
  return ({ instances, plan }, next) => {
    const instance = instances[app]!;
    const ask = (): void => instance.acquire(PRIZE, ttl ?? plan.ttls[0]!, (_, hold) => (hold ? next() : instance.after(RETRY, ask)));
    instance.after(0, ask);
  };
}

/** The same, while the story goes on. */
export function reach(app: number, ttl?: number): Step {
  return act((scenario) => tell(scenario, [take(app, ttl)], () => {}));
}

export const arrive = act((scenario) => scenario.start());

/** The URL leads to the first server again, which has not noticed that it was replaced. */
export const moveBack = act((scenario) => scenario.network.hosts.set('url', nodeOf(scenario, 0)));

/** One of the deployment's faults. */
export function fault(kind: string): Step {
  return act(({ faults }) => faults.breakServer(kind));
}

export function harm(app: number, kind: Harm, ms: number, server = 0): Step {
  return act((scenario) => scenario.faults.inflict(scenario.instances[app]!, kind, ms, nodeOf(scenario, server)));
}

/** What the server sends to the instance arrives only after this long. */
export function deafen(app: number, ms: number, server = 0): Step {
  return act((scenario) => scenario.network.obstruct(scenario.instances[app]!, nodeOf(scenario, server), ms, 'back'));
}

export function flush(...servers: number[]): Step {
  return act((scenario) => servers.forEach((server) => nodeOf(scenario, server).data.flush()));
}

/** The server restarts at once, without the writes of the last `ms`. */
export function restart(ms: number, server = 0): Step {
  return act((scenario) => nodeOf(scenario, server).restart(0, scenario.world.time - ms));
}

/** The first server loses those writes, unless a replica has acknowledged them, and keeps its connections, as behind a proxy that swaps servers. */
export function rewind(ms: number): Step {
  return act((scenario) => {
    const node = nodeOf(scenario, 0);
    node.data = node.data.asOf(Math.max(scenario.world.time - ms, node.ackedAt));
  });
}

/** It serves its open connections, and refuses new ones or the lock script. */
export function refuse(what: 'connections' | 'locks', ms: number): Step {
  return act((scenario) => (nodeOf(scenario, 0)[what === 'locks' ? 'busyUntil' : 'downUntil'] = scenario.world.time + ms), ms);
}

function act(run: (scenario: Scenario) => unknown, lasts = 0): Step {
  return (scenario, next) => {
    run(scenario);
    scenario.faults.calmAt = Math.max(scenario.faults.calmAt, scenario.world.time + lasts);
    next();
  };
}

function nodeOf({ deployment }: Scenario, index: number): Node {
  return deployment.hosts.filter((host) => host instanceof Node)[index]!;
}
