import { join } from 'node:path';
import type { Target } from '../contenders/contender.js';
import { type Entry, nameOf } from '../contenders/entries.js';
import { withinLimit } from './failures.js';
import { type Program, Remote } from './remote.js';

const BOOT_LIMIT = 60_000;

export type Openable = { open(entry: Entry, target: Target): Promise<void> };

/** The processes of one contender. */
export class Team<Api extends Openable> {
  readonly members: readonly [Remote<Api>, ...Remote<Api>[]];
  /** False until its code has been through a first run. */
  warm = false;
  private profileAs?: string;

  constructor(program: Program, size: number) {
    this.members = [new Remote(program), ...Array.from({ length: size - 1 }, () => new Remote<Api>(program))];
  }

  /** With `profileAs`, the start of a path, our first process is profiled from here until `stop`. */
  async open(entry: Entry, target: Target, profileAs?: string): Promise<void> {
    const members = this.members as readonly Remote<Openable>[];
    await withinLimit(BOOT_LIMIT, Promise.all(members.map((member) => member.call('open', entry, target))));
    if (profileAs === undefined || entry.library !== 'ours') return;
    await members[0]!.call('startProfile');
    this.profileAs = `${profileAs}.${nameOf(entry).replace(':', '-')}.cpuprofile`;
  }

  async stop(): Promise<void> {
    const first = this.members[0] as Remote<Openable>;
    const file = this.profileAs;
    this.profileAs = undefined;
    if (file) console.log(await withinLimit(BOOT_LIMIT, first.call('saveProfile', file)).catch(String));
    await Promise.all(this.members.map((member) => member.stop()));
  }
}

export const profilePath = (folder: string | undefined, name: string): string | undefined =>
  folder && join(folder, name.replaceAll(' ', '-'));
