import type { Options } from '../command-line.js';
import { OURS } from '../contenders/entries.js';
import { describeFailure, withinLimit } from '../harness/failures.js';
import type { Program, Remote } from '../harness/remote.js';
import type { Site } from '../harness/servers.js';
import { type Openable, profilePath, Team } from '../harness/team.js';
import type { Finding, Heading, Scenario } from './scenario.js';

const LIMIT = 240_000;

export interface Solo {
  readonly site: Site;
  /** A count, times `--scale`. */
  scaled(count: number): number;
  /** Lends a fresh process that runs our library. With a `label`, it is one that `--profile` covers. */
  withProcess<Api extends Openable, T>(
    program: Program,
    label: string,
    use: (worker: Remote<Api>) => Promise<T>,
  ): Promise<T>;
}

/** A scenario that holds our library to limits of its own, with no rival. */
export function solo(heading: Heading, measure: (solo: Solo) => Promise<Finding[]>): Scenario {
  const soloOn = (site: Site, { scale, profile }: Options): Solo => ({
    site,
    scaled: (count) => Math.ceil(count * scale),
    async withProcess<Api extends Openable, T>(program: Program, label: string, use: (it: Remote<Api>) => Promise<T>) {
      const team = new Team<Api>(program, 1);
      try {
        await team.open(OURS, site.target, label ? profilePath(profile, `${heading.name} ${label}`) : undefined);
        return await withinLimit(LIMIT * Math.max(1, scale), use(team.members[0]));
      } finally {
        await team.stop();
      }
    },
  });
  return {
    ...heading,
    async run(site, options) {
      if (!options.includes(OURS)) return { findings: [] };
      return measure(soloOn(site, options)).then(
        (findings) => ({ findings }),
        (error) => ({ findings: [], failure: describeFailure(error) }),
      );
    },
  };
}
