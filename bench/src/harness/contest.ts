import type { Options } from '../command-line.js';
import type { Entry } from '../contenders/entries.js';
import { now } from './clock.js';
import { describeFailure, withinLimit } from './failures.js';
import type { Window } from './load.js';
import type { Program } from './remote.js';
import type { Site } from './servers.js';
import { finalists, type Metrics, type Standing } from './standing.js';
import { type Figures, medians } from './statistics.js';
import { type Openable, profilePath, Team } from './team.js';

/** As shares of `--window`: a screening run, the lead-in of any run, and the run that warms up a new process. */
const SCREENING = 0.5;
const LEAD_IN = 0.2;
const WARM_UP = 0.6;
/** Ms for which a finalist's fresh processes warm up. */
const FINAL_WARM_UP = 1000;
/** Ms that a run may take beyond its window. */
const OVERTIME = 20_000;

export interface Run<Api extends Openable> {
  readonly members: Team<Api>['members'];
  readonly entry: Entry;
  readonly site: Site;
  readonly window: Window;
  /** A name that no other run uses. */
  readonly key: string;
}

export interface Contest<Api extends Openable> {
  readonly name: string;
  readonly program: Program;
  readonly processes: (entry: Entry) => number;
  readonly entries: readonly Entry[];
  /** The rivals that are best on these reach the rounds. The first one ranks each library's settings. */
  readonly metrics: Metrics;
  /** Half the window, and only the leading rivals reach the rounds. */
  readonly brief?: boolean;
  /** Multiplies the window, which must be longer than the waits that it is to show. */
  readonly stretch?: number;
  /** Multiplies the warm-up and the lead-in, for a load that takes long to settle. */
  readonly warmUp?: number;
  trial(run: Run<Api>): Promise<Figures>;
}

let runs = 0;

/** Screens the settings with a short run each, then lets the finalists take turns for some rounds. */
export class Referee<Api extends Openable> {
  private readonly window: number;

  constructor(
    private readonly contest: Contest<Api>,
    private readonly site: Site,
    private readonly options: Options,
  ) {
    this.window = options.window * (contest.brief ? 0.5 : 1) * (contest.stretch ?? 1);
  }

  async standings(): Promise<Standing[]> {
    const entries = this.contest.entries.filter(this.options.includes);
    const needsScreening = (entry: Entry): boolean =>
      entry.library !== 'ours' && entries.some((other) => other !== entry && other.library === entry.library);
    const screened = await this.screen(entries.filter(needsScreening));
    const chosen = finalists(screened, this.contest.metrics, this.contest.brief || this.options.bestOnly);
    const finals = await this.playRounds(entries.filter((entry) => !needsScreening(entry) || chosen.has(entry)));
    return entries.map((entry) => [...finals, ...screened].find((standing) => standing.entry === entry)!);
  }

  private async screen(entries: readonly Entry[]): Promise<Standing[]> {
    const standings: Standing[] = [];
    let team: Team<Api> | undefined;
    for (const entry of entries) {
      const last = standings.at(-1);
      // A library's settings share processes, unless the last run left callers or a stream reader behind.
      if (!team || last?.entry.library !== entry.library || last.failure || last.entry.setting.streams) {
        await team?.stop();
        team = this.teamFor(entry);
      }
      try {
        await team.open(entry, this.site.target);
        standings.push({ entry, rounds: 0, figures: await this.run(team, entry, this.options.window * SCREENING) });
      } catch (error) {
        standings.push({ entry, rounds: 0, figures: {}, failure: describeFailure(error) });
      }
    }
    await team?.stop();
    return standings;
  }

  private async playRounds(entries: readonly Entry[]): Promise<Standing[]> {
    const players = entries.map((entry) => ({ entry, team: this.teamFor(entry), results: [] as Figures[] }));
    const failures = new Map<Entry, string>();
    const retire = async ({ entry, team }: (typeof players)[number], error: unknown): Promise<void> => {
      failures.set(entry, describeFailure(error));
      await team.stop();
    };
    const profileAs = profilePath(this.options.profile, this.contest.name);
    await Promise.all(
      players.map((player) =>
        player.team.open(player.entry, this.site.target, profileAs).catch((error) => retire(player, error)),
      ),
    );
    for (let round = 0; round < this.options.rounds; round++) {
      // Every other round runs backwards, so that a drift of the machine favours nobody.
      for (const player of round % 2 === 0 ? players : players.toReversed()) {
        if (failures.has(player.entry)) continue;
        await this.run(player.team, player.entry, this.window, FINAL_WARM_UP).then(
          (figures) => player.results.push(figures),
          (error) => retire(player, error),
        );
      }
    }
    for (const { team } of players) await team.stop();
    return players.map(({ entry, results }) => {
      return { entry, figures: medians(results), rounds: results.length, failure: failures.get(entry) };
    });
  }

  private teamFor(entry: Entry): Team<Api> {
    return new Team(this.contest.program, this.contest.processes(entry));
  }

  private async run(team: Team<Api>, entry: Entry, length: number, warmUp?: number): Promise<Figures> {
    const unit = this.options.window * (this.contest.warmUp ?? 1);
    if (!team.warm) {
      team.warm = true;
      await this.run(team, entry, warmUp ?? unit * WARM_UP);
    }
    const start = now() + unit * LEAD_IN;
    const window = { start, end: start + length };
    const trial = this.contest.trial({ members: team.members, entry, site: this.site, window, key: `run${runs++}` });
    return withinLimit(window.end - now() + OVERTIME, trial);
  }
}
