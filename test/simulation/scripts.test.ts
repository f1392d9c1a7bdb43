import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { LOCK_SCRIPT } from '../../lib/stores/redis/protocol/lock.lua.js';
import { ROSTER_SCRIPT } from '../../lib/stores/redis/recovery/roster.lua.js';
import type { Action, Beat, List } from '../../lib/stores/roster/roster.js';
import { Random } from '../chaos/random.js';
import { startServer, type TestServer } from '../support/server.js';
import { Data } from './model/data.js';
import { runLockScript } from './model/lock-script.js';
import { runRosterScript, type Call, type StoredRoster } from './model/roster-script.js';

const NAMES = ['ann', 'bob', 'cy'];

let server: TestServer;
beforeAll(async () => void (server = await startServer()));
afterAll(() => server.stop());

/**
 * The real script on a real Redis, and its model, on one clock and with one identity. The script's own text runs, inside
 * a function whose `redis` answers TIME and INFO as the test says, and which notes what is published.
 */
async function twins(script: string, seed: string) {
  const published: string[] = [];
  const model = { data: new Data({ time: 0 }), micros: 1_800_000_000_000_000, runId: 'first', promotion: '000', publish: (_: string, text: string) => void published.push(text) };
  const wrapped = `
    local host, real, published = cjson.decode(table.remove(ARGV)), redis, {}
    local function through(run) return function(command, ...)
      if command == 'TIME' then return host.time end
      if command == 'INFO' then return host.info end
      if command == 'PUBLISH' then published[#published + 1] = select(2, ...) return 0 end
      return run(command, ...)
    end end
    local redis = { call = through(real.call), pcall = through(real.pcall) }
    return { (function() ${script} end)(), published }`;
  const hash = (await server.admin.script('LOAD', wrapped)) as string;
  const flush = async () => {
    model.data.flush();
    await server.admin.flushall();
  };
  const run = async (keys: string[], args: string[]) => {
    const time = [`${Math.floor(model.micros / 1e6)}`, `${model.micros % 1e6}`];
    const host = JSON.stringify({ time, info: `run_id:${model.runId}\r\nmaster_replid2:${model.promotion}\r\n` });
    return (await server.admin.evalsha(hash, keys.length, ...keys, ...args, host)) as [unknown, string[]];
  };
  await flush();
  return { model, published, run, flush, random: new Random(seed) };
}

/** Lua orders an object's fields as it likes, and its TIME is text. */
function parsed(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(parsed);
  return typeof value === 'string' && /^(\{|\d+$)/.test(value) ? JSON.parse(value) : value;
}

test('the model of the roster script agrees with the Lua', async () => {
  const { model, published, run, flush, random } = await twins(ROSTER_SCRIPT, 'roster');
  const seldom = (odds = 0.1) => random.between(0, 1) < odds;
  const some = () => NAMES.filter(() => seldom(0.4));
  const timeout = () => random.pick([1000, 2000]);
  const absentees = (): List => Object.fromEntries(some().map((name) => [name, { state: 'absent', timeout: timeout(), wait: timeout() }]));
  const effective = new Set<string>();
  for (let step = 1; step <= 1000; step++) {
    model.micros += Math.floor(random.between(0, 500_000));
    if (seldom(0.01)) await flush();
    if (seldom(0.02)) Object.assign(model, random.pick([{ runId: `run${step}` }, { promotion: `p${step}` }, { promotion: '000' }]));
    if (seldom(0.02)) {
      const key = `home:${random.pick(['list', ...NAMES])}`;
      model.data.set(key);
      await server.admin.del(key);
    }
    const [name, other] = [random.pick(NAMES), random.pick(NAMES)];
    const roster = model.data.get<StoredRoster>('home');
    const sequenceOf = (of: string) => (model.data.get<Beat>(`home:${of}`)?.sequence ?? 0) + Number(seldom());
    const expected = roster && !seldom() ? `${roster.epoch} ${roster.version}` : '';
    const action = random.pick<Action>([
      { verb: 'beat', names: some() },
      { verb: 'answer', list: seldom(0.3) ? absentees() : {} },
      { verb: 'answer', list: {} },
      { verb: 'strike', names: some() },
      { verb: 'prune', names: [other], last: sequenceOf(other) },
      seldom(0.4) ? { verb: 'call', expected, next: `e${step}`, cause: 'a loss', list: absentees(), names: some() } : { verb: 'beat', names: [] },
      seldom(0.4) ? { verb: 'leave', from: random.pick([undefined, roster?.epoch, 'other']) } : { verb: 'beat', names: [] },
    ]);
    const request: Call = {
      ...action,
      name,
      epoch: seldom() ? 'other' : (roster?.epoch ?? ''),
      sequence: seldom() ? Math.max(step - 20, 1) : step,
      written: sequenceOf(name),
      version: (roster?.version ?? 0) - Number(seldom(0.3)),
      timeout: timeout(),
      confirmed: seldom(0.3),
      channel: 'news',
      scope: random.pick(['left', 'right']),
      settled: seldom(0.3),
      identify: !seldom(),
    };
    const keys = seldom(0.01) ? [] : ['home', ...['list', name, 'none', ...('names' in action ? action.names : [])].map((part) => `home:${part}`)];
    const all = ['home', 'home:list', ...NAMES.map((one) => `home:${one}`)];
    const [reply, news] = await run(keys, [JSON.stringify(request)]);
    const stored = await server.admin.mget(all);
    const modelled = [parsed(runRosterScript(model, keys, request)), published.splice(0), all.map((key) => model.data.get(key) ?? null)];
    expect([request, ...modelled]).toEqual([request, parsed(reply), news, parsed(stored)]);
    if (model.data.get('home') !== roster) effective.add(action.verb);
  }
  expect([...effective].sort()).toEqual(['answer', 'beat', 'call', 'leave', 'prune', 'strike']);
});

test('the model of the lock script agrees with the Lua', async () => {
  const { model, run, random } = await twins(LOCK_SCRIPT, 'lock');
  model.data.set('home', { epoch: 'present' });
  await server.admin.set('home', '{"epoch":"present"}');
  const tokens = new Map<string, number>();
  const seen = new Set<unknown>();
  for (let step = 0; step < 1000; step++) {
    // Longer than a place in the queue lasts, since the model has none.
    model.micros += Math.floor(random.between(1_300_000, 2_000_000));
    const name = random.pick(NAMES);
    const [ms, token] = [random.pick([1000, 9000]), tokens.get(name) ?? model.micros - 1e9];
    // The short form of a release does not read the clock, and leaves an expired key to Redis, whose clock is another.
    const release = (model.data.get<{ deadline: number }>('key')?.deadline ?? Infinity) * 1000 > model.micros ? 'd' : 'd w 0 0 0 0';
    const renewals = [0, 1, 2].map((flag) => `r w ${ms} ${token} 0 ${flag}`);
    const order = random.pick([`a w ${ms} 0 0 0`, `a w ${ms} 0 5 1`, ...renewals, release, `d w ${ms} 0 0 0`, `y w 0 ${token} 0 0`]);
    const epoch = random.pick(['', '', 'present', 'present', 'present', 'past']);
    const notAfter = Math.floor(model.micros / 1000) + random.pick([-1, 0, 50, 50, 50, 50]);
    const [keys, args] = [epoch ? ['key', 'home'] : ['key'], [`${notAfter}`, `${name}#`, '0 0 0 lock:', epoch, '1', order]];
    const [reply] = [(await run(keys, args))[0]].flat();
    expect([step, order, runLockScript(model, keys, args)]).toEqual([step, order, [reply]]);
    if (typeof reply === 'number' && reply > 0) tokens.set(name, reply);
    seen.add(Array.isArray(reply) ? 'busy' : Math.min(reply as number, 1));
  }
  expect(seen).toEqual(new Set([1, 0, -1, -7, -8, -10, 'busy']));
});
