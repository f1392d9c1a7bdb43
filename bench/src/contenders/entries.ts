import type { Setting } from './contender.js';

export const LOCK_PEERS = ['redis-semaphore', 'redlock', 'redlock-universal', 'node-redisson'] as const;
export const PEERS = [...LOCK_PEERS, 'nest-redlock'] as const;
export const LIBRARIES = ['ours', ...PEERS, 'bare', 'no-lock'] as const;

export type Library = (typeof LIBRARIES)[number];

/** A library with one setting. The subject is compared with the best rival; a floor is only shown. */
export interface Entry {
  readonly library: Library;
  readonly setting: Setting;
  readonly role: 'subject' | 'rival' | 'floor';
}

const PIPELINING: readonly Setting[] = [{}, { pipelined: true }];
const RETRIES: readonly Setting[] = [{ retry: 1 }, { retry: 10 }, { retry: 50 }];

export const OURS: Entry = { library: 'ours', setting: {}, role: 'subject' };
export const NO_LOCK: Entry = { library: 'no-lock', setting: {}, role: 'floor' };
export const BARE: readonly Entry[] = PIPELINING.map((setting) => ({ library: 'bare', setting, role: 'floor' }));

const piped = (settings: readonly Setting[]): Setting[] =>
  settings.flatMap((setting) => PIPELINING.map((pipelining) => ({ ...pipelining, ...setting })));

/** The defaults first, then every setting that could be faster. Ways of waiting matter only under contention. */
function settingsOf(library: Library, contended: boolean): Setting[] {
  const retries = contended ? RETRIES : [{}];
  switch (library) {
    case 'node-redisson':
      return piped(contended ? [{}, { streams: true }] : [{}]);
    case 'redlock-universal':
      return [{}, ...piped(retries.map((retry) => ({ ...retry, lean: true })))];
    case 'redis-semaphore':
      // Its default interval is 10 ms.
      return piped(contended ? [{}, { retry: 1 }, { retry: 50 }] : [{}]);
    default:
      return contended ? [{}, ...piped(retries)] : piped(retries);
  }
}

export const rivals = (libraries: readonly Library[], contended: boolean): Entry[] =>
  libraries.flatMap((library) =>
    settingsOf(library, contended).map((setting) => ({ library, setting, role: 'rival' })),
  );

/** For work where a process has few commands in flight, so that pipelining has next to nothing to gather. */
export const unpipelined = (entries: readonly Entry[]): Entry[] => entries.filter(({ setting }) => !setting.pipelined);

/** Such as `redlock:pipelined+retry-10`: the form that `--only` takes. */
export function nameOf({ library, setting }: Entry): string {
  const parts = Object.entries(setting).map(([name, value]) => (value === true ? name : `${name}-${value}`));
  return `${library}:${parts.join('+') || 'defaults'}`;
}
