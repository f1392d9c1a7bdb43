import { NO_LOCK, OURS, rivals } from '../contenders/entries.js';
import type { Run } from '../harness/contest.js';
import { BrokenExclusion } from '../harness/failures.js';
import { HttpConnection, HttpError } from '../harness/http-connection.js';
import { drive, figuresOf } from '../harness/load.js';
import type { Figures } from '../harness/statistics.js';
import type { HttpWorker } from '../workers/http.worker.js';
import type { Rules } from './comparison.js';

const CONNECTIONS = 100;
/** Nest and Express are much more code to compile than a lock is, and each run opens its connections anew. */
const WARM_UP = 4;

type Request = (connection: HttpConnection) => Promise<void>;

/** The waits are whole response times. */
async function requestInLoops({ members, window }: Run<HttpWorker>, request: Request): Promise<Figures> {
  const addresses = await Promise.all(members.map((member) => member.call('address')));
  const connections = Array.from(
    { length: CONNECTIONS },
    (_, caller) => new HttpConnection(addresses[caller % addresses.length]!),
  );
  const load = {
    callers: CONNECTIONS,
    operationOf: (caller: number) => () => request(connections[caller]!),
    isBusy: (error: unknown) => error instanceof HttpError && error.status === 409,
  };
  try {
    // The CPU time would be the client's.
    return { ...figuresOf([await drive(load, window)], window), cpu: undefined };
  } finally {
    for (const connection of connections) connection.close();
  }
}

/** Two app instances sell one product that never runs out. */
export const flashSale: Rules<HttpWorker> = {
  program: 'http',
  entries: [OURS, ...rivals(['nest-redlock'], true), NO_LOCK],
  processes: () => 2,
  stretch: 3,
  warmUp: WARM_UP,
  async trial(run) {
    let buyers = 0;
    let orders = 0;
    const figures = await requestInLoops(run, async (connection) => {
      await connection.request('POST', `/${run.key}/orders`, JSON.stringify({ userId: `buyer-${buyers++}` }));
      orders++;
    });
    const oversold = orders - Number(await run.site.data.get(`sold:${run.key}`));
    // The floor is bound to oversell: it shows what HTTP alone allows.
    if (oversold !== 0 && run.entry.role !== 'floor') throw new BrokenExclusion(`${oversold} orders were oversold`);
    return figures;
  },
};

export const unlockedRoute: Rules<HttpWorker> = {
  program: 'http',
  entries: [OURS, { ...NO_LOCK, role: 'rival' }],
  processes: () => 1,
  stretch: 2,
  warmUp: WARM_UP,
  trial: (run) => requestInLoops(run, (connection) => connection.request('GET', '/open')),
};
