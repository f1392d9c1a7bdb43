import type { Options } from '../command-line.js';
import type { Standing } from '../harness/standing.js';
import type { Site, SiteName } from '../harness/servers.js';

/** One line of the results. */
export interface Finding {
  readonly measure: string;
  readonly ours: string;
  /** What ours is compared with, and its figure. */
  readonly against?: string;
  /** How many times better ours is. */
  readonly ratio?: number;
  /** Whether `ratio` is over another library, which puts it on the chart. */
  readonly overPeer?: boolean;
  readonly target?: { readonly text: string; readonly met: boolean; readonly ratio?: number };
}

export interface Outcome {
  readonly findings: readonly Finding[];
  readonly standings?: readonly Standing[];
  /** Why our library did not get through the scenario. */
  readonly failure?: string;
}

export interface Scenario {
  readonly name: string;
  readonly group: 'main' | 'wide' | 'scale';
  readonly work: string;
  readonly site: SiteName;
  run(site: Site, options: Options): Promise<Outcome>;
}

export type Heading = Omit<Scenario, 'run'>;

export const headingsOf =
  (group: Scenario['group']) =>
  (name: string, work: string, site: SiteName = 'loopback'): Heading => ({ group, name, work, site });

export interface Result extends Outcome {
  readonly scenario: Scenario;
}
