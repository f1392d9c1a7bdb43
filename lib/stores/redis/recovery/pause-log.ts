import { parseClaimName } from '../../../core/store/client-name.js';
import type { LockLogger } from '../../../core/store/lock-store.js';
import type { Membership } from '../../roster/membership.js';
import { namesIn, STRANGERS } from '../../roster/roster.js';

const NAMES_SHOWN = 5;

/** Logs one line when grants pause, and one when they resume. */
export class PauseLog {
  private since: number | undefined;
  private readonly told = new Set<string>();

  constructor(private readonly logger: LockLogger) {}

  /** One line for each `kind` of cause in a pause: an outage that ends in a roll call has two. */
  pause(kind: string, message: () => string, since: number): void {
    this.since ??= since;
    if (this.told.has(kind)) return;
    this.told.add(kind);
    this.logger.warn(message());
  }

  resume(time: number): void {
    if (this.since === undefined) return;
    this.logger.warn(`Grants resume, after a pause of ${Math.ceil(time - this.since)} ms`);
    this.since = undefined;
    this.told.clear();
  }
}

/** The other instances that an open roll awaits, as far as this one knows. */
function awaitedBy({ memory, answered, name }: Membership): string[] {
  const names = answered ? namesIn(memory.list, 'absent') : namesIn(memory.list, 'absent', 'present');
  return names.filter((other) => other !== name && other !== STRANGERS);
}

/** Whether a newcomer is only sitting out the wait for survivors, as on every first boot. That is no news. */
export function isFounding(state: Membership): boolean {
  const strangers = state.memory.list[STRANGERS]?.state ?? 'gone';
  return state.left.length === 0 && (strangers !== 'gone' || awaitedBy(state).length === 0);
}

/** The cause of an open roll, and who is awaited. */
export function describeRoll(state: Membership): string {
  const awaited = awaitedBy(state);
  const cause = state.roster!.cause;
  if (awaited.length === 0) return `${cause}. No other instance is known to be awaited`;
  const shown = awaited.slice(0, NAMES_SHOWN).map(parseClaimName).map(({ host, pid }) => `${JSON.stringify(host)} pid ${pid}`);
  const more = awaited.length > NAMES_SHOWN ? ` and ${awaited.length - NAMES_SHOWN} more` : '';
  const longest = Math.max(...awaited.map((name) => state.memory.list[name]!.wait));
  return `${cause}. Waiting at most ${longest} ms for ${shown.join(', ')}${more} to put their locks back`;
}
