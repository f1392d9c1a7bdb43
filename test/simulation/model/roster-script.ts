import type { Beat, Entry, List, Request, Roster } from '../../../lib/stores/roster/roster.js';
import type { Data } from './data.js';

/** What a script can learn of its server, and do to it. */
export interface ScriptHost {
  readonly data: Data;
  readonly micros: number;
  readonly runId: string;
  /** `master_replid2`. */
  readonly promotion: string;
  publish(channel: string, message: string): void;
}

export type Call = Request & { name: string; channel: string; scope: string; settled: boolean; identify: boolean };
export type StoredRoster = Roster & { readonly format: 1; readonly server: string; readonly promotion: string };

const GONE: Entry = { state: 'gone', timeout: 0, wait: 0 };

/** A model of the roster script. `scripts.test.ts` holds it to the Lua. */
export function runRosterScript(host: ScriptHost, keys: readonly string[], request: Call): (string | number)[] {
  const { data, micros } = host;
  const { name, verb } = request;
  const [rosterKey, listKey, ownKey, , ...others] = keys as [string, string, string, string, ...string[]];
  const now = Math.floor(micros / 1000);
  const [server, promotion] = request.identify ? [host.runId, host.promotion] : ['', ''];
  const head = [Math.floor(micros / 1e6), micros % 1e6, server];
  if (keys.length === 0) return head;

  const stored = data.get<StoredRoster>(rosterKey);
  const own = data.get<Beat>(ownKey);
  let roster = stored;
  let written = own?.sequence ?? 0;
  const stamp = (): string => (roster ? `${roster.epoch} ${roster.version}` : '');
  const replaced = (): boolean =>
    server !== '' && (roster!.server !== server || (roster!.promotion !== promotion && /[^0]/.test(promotion)));
  const timely = written < request.sequence;
  let intact = roster?.epoch === request.epoch && !replaced() && written >= request.written;
  const readsList = roster && (!intact || verb !== 'beat' || roster.version !== request.version);
  const storedList = readsList ? data.get<List>(listKey) : undefined;
  if (readsList && !storedList) intact = false;
  let list = storedList;
  let news = false;
  const remove = (other: string, key: string): void => {
    data.set(key);
    if (list![other]) list = { ...list, [other]: GONE };
  };

  if (request.verb === 'call') {
    if (timely && request.expected === stamp()) {
      const { next: epoch, cause, scope } = request;
      roster = { format: 1, epoch, version: 0, since: 0, server, promotion, cause, scope, open: false, changedAt: 0 };
      [list, news, intact] = [request.list, true, false];
      for (const key of others) data.set(key);
    }
  } else if (request.verb === 'leave') {
    news = list !== undefined && (request.from ?? roster!.epoch) === roster!.epoch;
    if (news) remove(name, ownKey);
  } else if (roster && intact && timely) {
    if (request.verb === 'answer') {
      const before = list![name];
      news = !before || before.state === 'gone' || before.timeout < request.timeout;
      for (const [other, entry] of Object.entries(roster.open ? request.list : {})) {
        const listed = list![other];
        if (!listed || (listed.state === 'absent' && listed.timeout < entry.timeout)) list = { ...list, [other]: entry };
      }
      list = { ...list, [name]: { state: 'present', timeout: request.timeout, wait: request.timeout } };
    } else if (request.verb === 'strike') {
      request.names.forEach((other, index) => list![other]?.state === 'absent' && remove(other, others[index]!));
    } else if (request.verb === 'prune' && !roster.open) {
      if ((data.get<Beat>(others[0]!)?.sequence ?? 0) === request.last) remove(request.names[0], others[0]!);
    }
    if (verb === 'answer' || own?.epoch === roster.epoch) {
      written = request.sequence;
      data.set(ownKey, { epoch: roster.epoch, sequence: written, version: request.version, timeout: request.timeout, at: now });
      if (request.confirmed && roster.since === 0) roster = { ...roster, since: now };
      if (request.settled && !roster.open && roster.scope !== request.scope) roster = { ...roster, scope: request.scope };
    }
  }

  if (roster && list && list !== storedList) {
    const open = Object.values(list).some(({ state }) => state === 'absent');
    if (!open) list = Object.fromEntries(Object.entries(list).filter(([, { state }]) => state !== 'gone'));
    if (news || open !== roster.open) host.publish(request.channel, rosterKey);
    roster = { ...roster, open, version: roster.version + 1, changedAt: now };
    data.set(listKey, list);
  }
  if (roster !== stored) data.set(rosterKey, roster);

  const sound = roster && (list || intact) ? roster : undefined;
  const beats = verb === 'beat' ? others.map((key) => textOf(data.get(key))) : [];
  return [...head, stamp(), textOf(sound), textOf(list), Number(!!sound && replaced()), Number(intact), written, ...beats];
}

export function textOf(value: object | undefined): string {
  return value ? JSON.stringify(value) : '';
}
