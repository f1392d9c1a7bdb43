import type { ScriptHost, StoredRoster } from './roster-script.js';

interface Holder {
  readonly name: string;
  readonly token: number;
  readonly deadline: number;
  readonly lingers: boolean;
}

/** The script's replies, as in the library's `REPLY`. */
const [OK, GONE, BUSY, STALE, LATE, OVERTAKEN] = [0, -1, -4, -7, -8, -10];
const [NEVER, IF_FREE] = [0, 1];

/** A model of the lock script, for exclusive locks and with no queue of waiters. `scripts.test.ts` holds it to the Lua. */
export function runLockScript(host: ScriptHost, keys: readonly string[], args: readonly string[]): unknown[] {
  const [notAfter, client, , epoch] = args;
  const now = Math.floor(host.micros / 1000);
  const stale = epoch !== '' && host.data.get<StoredRoster>(keys.at(-1)!)?.epoch !== epoch;
  const refusal = stale ? STALE : now > Number(notAfter) ? LATE : undefined;
  return (epoch === '' ? keys : keys.slice(0, -1)).map((key, index) => {
    const [verb, , ms = 0, token = 0, , flag] = args[2 * index + 5]!.split(' ');
    if (refusal && (verb === 'a' || verb === 'r')) return refusal;
    return operate(host, key, client! + args[2 * index + 4]!, verb!, now + Number(ms), Number(token), Number(flag));
  });
}

function operate({ data, micros }: ScriptHost, key: string, name: string, verb: string, until: number, token: number, flag: number): unknown {
  const now = Math.floor(micros / 1000);
  const stored = data.get<Holder>(key);
  const holder = stored && stored.deadline >= now ? stored : undefined;
  const own = holder?.name === name ? holder : undefined;
  const hold = (held: number): void => data.set(key, { name, token: held, deadline: Math.max(own?.deadline ?? 0, until), lingers: false });
  if (stored && !holder) data.set(key);
  switch (verb) {
    case 'a': {
      if (holder && (!own || own.lingers)) return [BUSY, holder.name, holder.deadline - now, 0];
      const drawn = Math.max(micros, token, (own?.token ?? 0) + 1);
      hold(drawn);
      return drawn;
    }
    case 'r':
      if (own ? own.lingers : flag === NEVER || (flag === IF_FREE && holder)) return GONE;
      if (!own && holder && holder.token > token) return OVERTAKEN;
      hold(token);
      return OK;
    case 'd':
    case 'y':
      if (!own || (verb === 'y' && own.token !== token)) return GONE;
      data.set(key, until > now ? { ...own, deadline: until, lingers: true } : undefined);
      return OK;
    default:
      throw new Error(`The model has no verb ${verb}`);
  }
}
