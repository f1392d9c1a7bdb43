import { setTimeout as sleep } from 'node:timers/promises';
import { lagReplica } from '../../support/replication.js';
import type { TestServer } from '../../support/server.js';
import { waitFor } from '../../support/wait-for.js';
import type { Rig } from '../rig.js';
import { clusterSite, quorumSite, sentinelSite, type Site, SITES, type StartSite, TAG, urlSite } from './site.js';

/** An event in which Redis may lose locks, on servers that are running and that no app has met yet. */
export interface Loss {
  readonly site: Site;
  /** Whether the locks are sure to be missing afterwards. */
  readonly drops: boolean;
  /** Whether the old server's sockets stay open with no answer, which takes time to notice. */
  readonly silent?: boolean;
  /** Runs between the apps' boot and their first lock. */
  prepare?(): Promise<unknown>;
  /** Resolves as soon as a plain client could write again. */
  strike(): Promise<unknown>;
}

export type StageLoss = (rig: Rig) => Promise<Loss>;

const onEach = (servers: TestServer[], act: (server: TestServer) => Promise<unknown>): Promise<unknown> => Promise.all(servers.map(act));
const writable = ({ admin }: TestServer): Promise<unknown> => waitFor(async () => (await admin.del(`${TAG}none`)) === 0);
const restart = (server: TestServer): Promise<unknown> => server.restart().then(() => writable(server));

/** `restart()` deletes only the default dump. */
const KEEPS_DUMP = ['--dbfilename', 'kept.rdb'];
const KEEPS_ALL = ['--appendonly', 'yes'];

function commonLosses(start: StartSite): Record<string, StageLoss> {
  const flush = (command: 'flushdb' | 'flushall'): StageLoss => async (rig) => {
    const site = await start(rig);
    return { site, drops: true, strike: () => onEach(site.primaries, ({ admin }) => admin[command]()) };
  };
  const restartWith = (args: string[]): StageLoss => async (rig) => {
    const site = await start(rig, { args });
    return {
      site,
      drops: args !== KEEPS_ALL,
      prepare: () => onEach(site.primaries, ({ admin }) => admin.save()),
      strike: () => onEach(site.primaries, restart),
    };
  };
  return {
    FLUSHDB: flush('flushdb'),
    FLUSHALL: flush('flushall'),
    'an empty restart': restartWith([]),
    'a restart with old data': restartWith(KEEPS_DUMP),
    'a restart with all data': restartWith(KEEPS_ALL),
  };
}

/** The primary fails, and its replica has only what it had before the first lock, or nothing at all. */
function failures(stage: (rig: Rig) => Promise<{ site: Site; succeed(): Promise<unknown> }>): Record<string, StageLoss> {
  const failure = (fault: 'kill' | 'freeze', replica: 'stale' | 'empty'): StageLoss => async (rig) => {
    const { site, succeed } = await stage(rig);
    const lag = (): Promise<unknown> => onEach(site.replicas, lagReplica);
    if (replica === 'empty') await lag();
    return { site, drops: true, silent: fault === 'freeze', prepare: lag, strike: () => Promise.resolve(site.primary[fault]()).then(succeed) };
  };
  return {
    'a crash with a stale replica': failure('kill', 'stale'),
    'a silent death with an empty replica': failure('freeze', 'empty'),
  };
}

async function stageMove(rig: Rig): Promise<{ site: Site; succeed(): Promise<unknown> }> {
  const site = await urlSite(rig, { replicas: 1 });
  const [replica] = site.replicas as [TestServer];
  return { site, succeed: () => replica.admin.replicaof('NO', 'ONE').then(() => (site.endpoint.targetPort = replica.port)) };
}

export const LOSSES: Record<keyof typeof SITES, Record<string, StageLoss>> = {
  'a URL': {
    ...commonLosses(urlSite),
    ...failures(stageMove),
    async 'a planned failover'(rig) {
      const { site, succeed } = await stageMove(rig);
      const promoted = (): Promise<unknown> => waitFor(async () => (await site.replicas[0]!.admin.role())[0] === 'master');
      return { site, drops: false, strike: () => site.primary.admin.failover().then(promoted).then(succeed) };
    },
    async 'a move that leaves the old sockets open'(rig) {
      const { site, succeed } = await stageMove(rig);
      return { site, drops: true, prepare: () => onEach(site.replicas, lagReplica), strike: succeed };
    },
  },
  Sentinel: {
    ...commonLosses(sentinelSite),
    ...failures(async (rig) => {
      const site = await sentinelSite(rig, { downAfter: 1500 });
      return { site, succeed: () => site.topology.successorOf(site.primary) };
    }),
    async 'a planned failover'(rig) {
      const site = await sentinelSite(rig);
      return { site, drops: false, strike: () => site.topology.failover() };
    },
  },
  'a Cluster': {
    ...commonLosses(clusterSite),
    ...failures(async (rig) => {
      const site = await clusterSite(rig, { replicas: 1, nodeTimeout: 2000 });
      return { site, succeed: () => site.topology.successorOf(site.primary, TAG).then(writable) };
    }),
    async 'a planned failover'(rig) {
      const site = await clusterSite(rig, { replicas: 1 });
      return { site, drops: false, strike: () => site.topology.failover(TAG) };
    },
  },
  'a quorum': {
    ...commonLosses(quorumSite),
    async 'a rolling restart'(rig) {
      const site = await quorumSite(rig);
      const strike = async (): Promise<void> => {
        for (const server of site.primaries) await sleep(300).then(() => restart(server));
      };
      return { site, drops: true, strike };
    },
  },
};
