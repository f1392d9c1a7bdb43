import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { REPLY, Verb } from '../../lib/stores/redis/protocol/codes.js';
import { LOCK_SCRIPT } from '../../lib/stores/redis/protocol/lock.lua.js';
import { Random } from '../chaos/random.js';
import { startServer, type TestServer } from '../support/server.js';
import { EPOCH, KEYS, type ScriptInput, Traffic } from './script-traffic.js';

const SEEDS = Number(process.env.FAST_PASS_SEEDS ?? 150);
const CALLS = 40;
const HASH = '(a hash)';
const FOREIGN = [HASH, '', 'a-redlock-value', 'nrl2 1', 'nrl1 1800000000000000\nh w torn', 'x'.repeat(80)];

function replaced(script: string, text: string, by: string): string {
  if (!script.includes(text)) throw new Error(`The lock script no longer has the text: ${text}`);
  return script.replaceAll(text, by);
}

/** Takes its time from its last two arguments, and notes its wake-ups and how many operations the general pass got. */
const OBSERVED = [
  ["redis.call('TIME')", '{ ARGV[#ARGV - 1], ARGV[#ARGV] }'],
  ["'PUBLISH',", "'RPUSH', 'wakes',"],
  ['if not left then return results or common end', "$&\nredis.call('SET', 'general', #left)"],
].reduce((script, [text, by]) => replaced(script, text, by), LOCK_SCRIPT);
const GENERAL_ONLY = replaced(OBSERVED, 'local untouched = not contended or not contended[key]', 'local untouched = false');

/** Runs a script on the records in its last argument, and reads what it left, with no time passing between. */
const staged = (script: string) => /* lua */ `
local before = cjson.decode(table.remove(ARGV))
redis.call('DEL', 'wakes', 'general')
for key, value in pairs(before) do
  redis.call('DEL', key)
  if value == '${HASH}' then redis.call('HSET', key, 'field', 1) elseif value then redis.call('SET', key, value) end
end
local replies = (function()${script}end)()
local records, ttls = {}, {}
for index, key in ipairs(cjson.decode('${JSON.stringify(KEYS)}')) do
  local value = redis.pcall('GET', key)
  records[index], ttls[index] = type(value) == 'table' and '${HASH}' or value, redis.call('PTTL', key)
end
return { replies, records, ttls, redis.call('LRANGE', 'wakes', 0, -1), redis.call('GET', 'general') }`;

let server: TestServer;
beforeAll(async () => {
  server = await startServer();
  await server.admin.set('roster', EPOCH);
});
afterAll(() => server.stop());

async function load(script: string) {
  const sha = (await server.admin.script('LOAD', staged(script))) as string;
  return async ({ micros, keys, args }: ScriptInput, before: (string | null)[]) => {
    const time = [Math.floor(micros / 1e6), micros % 1e6];
    const state = JSON.stringify(Object.fromEntries(KEYS.map((key, index) => [key, before[index] ?? false])));
    const [replies, records, ttls, wakes, general] = (await server.admin.evalsha(sha, keys.length, ...keys, ...args, ...time, state)) as never[];
    // The passes may give a key different TTLs, as long as each outlasts every entry. Redis's own clock runs on meanwhile.
    const expiry = KEYS.map((_, index) => {
      const deadlines = [...(records[index] ?? '').matchAll(/\n\w \w+ \d+ (\d+)/g)].map((match) => Number(match[1]));
      if (ttls[index] < 0 || records[index] === before[index]) return 'as it was, or none';
      return ttls[index] + 20 >= Math.max(...deadlines) - micros / 1000 ? 'in time' : 'early';
    });
    const outcome = { replies: Array.isArray(replies) ? replies : Array((args.length - 4) / 2).fill(replies), records, expiry, wakes: wakes.join().split(/,(?=wake:)/).sort() };
    return { general: Number(general), outcome };
  };
}

/** Plays seeded traffic through both scripts. Returns the first difference, and what the fast pass alone served. */
async function compare(script: string, seeds: number) {
  const [runFast, runGeneral] = await Promise.all([load(script), load(GENERAL_ONLY)]);
  const served = new Set<string>();
  const seen = new Set<string>();
  let difference;
  const play = async (seed: number) => {
    const random = new Random(`fast pass ${seed}`);
    const traffic = new Traffic(random);
    let before: (string | null)[] = KEYS.map(() => null);
    for (let call = 0; call < CALLS && !difference; call++) {
      const input = traffic.next();
      const [fast, general] = await Promise.all([runFast(input, before), runGeneral(input, before)]);
      const { replies, records } = general.outcome;
      const refused = replies.filter((reply) => reply === REPLY.stale || reply === REPLY.late).length;
      expect(general.general).toBe(replies.length - refused);
      for (const [index, { verb }] of input.operations.entries()) {
        if (fast.general === 0 && refused === 0) served.add(verb);
        // A plain release does not read the clock, so it also succeeds for an overdue claim that is alone on its key.
        if (replies[index] === REPLY.gone && fast.outcome.replies[index] === REPLY.ok && isOverdue(input, index, before)) {
          fast.outcome.replies[index] = REPLY.gone;
        }
      }
      const [got, wanted] = [fast, general].map(({ outcome }) => (new Set(input.keys).size < input.keys.length ? inEffect(outcome, input) : outcome));
      if (JSON.stringify(got) !== JSON.stringify(wanted)) {
        const context = { seed, call, micros: input.micros, keys: input.keys, args: input.args, before };
        difference ??= { fast: { ...context, ...got }, general: { ...context, ...wanted } };
      }
      for (const [mark] of records.join().matchAll(/\n[hxlw] |;[lpctu]=|nrl1 0/g)) seen.add(mark.trim());
      for (const reply of replies) seen.add(Object.keys(REPLY).find((name) => REPLY[name] === [reply].flat()[0]) ?? 'token');
      traffic.hear(input, replies);
      before = records.map((record) => {
        if (random.between(0, 1) < (FOREIGN.includes(record) ? 0.5 : 0.01)) return null;
        return random.between(0, 1) < 0.01 ? random.pick(FOREIGN) : record;
      });
    }
  };
  for (let first = 0; first < seeds && !difference; first += 50) {
    await Promise.all(Array.from({ length: 50 }, (_, index) => play(first + index)));
  }
  return { difference, served, seen };
}

/**
 * The general pass saves a key once for all its operations, while the fast pass may delete it in between. That forgets a
 * highest token which the clock has passed, and spares the caller a wake-up for a claim that it is getting an answer to.
 */
function inEffect(outcome, { micros, args }: ScriptInput) {
  const records = outcome.records.map((record) => record?.replace(/(?<=^nrl1 )\d+/, (token) => (token < micros ? 'past' : token)));
  return { ...outcome, records, wakes: outcome.wakes.filter((wake) => wake && !wake.startsWith(`wake:${String(args[1]).slice(0, -1)},`)) };
}

function isOverdue({ keys, args, micros }: ScriptInput, index: number, before: (string | null)[]): boolean {
  const deadline = /^nrl1 \d+\n\w \w \d+ (\d+) \S+$/.exec(before[KEYS.indexOf(keys[index])] ?? '')?.[1];
  return args[5 + 2 * index] === Verb.release && Number(deadline) < Math.floor(micros / 1000);
}

test('the fast pass gives the replies, records and wake-ups of the general pass', async () => {
  const { difference, served, seen } = await compare(OBSERVED, SEEDS);

  expect(difference?.fast).toEqual(difference?.general);
  expect([...served]).toEqual(expect.arrayContaining([Verb.acquire, Verb.renew, Verb.release]));
  const marks = ['h', 'x', 'l', 'w', ';l=', ';p=', ';c=', ';t=', ';u=', 'nrl1 0'];
  expect([...seen]).toEqual(expect.arrayContaining([...marks, ...Object.keys(REPLY), 'token']));
}, 30_000 + SEEDS * 50);

test.each([
  ['overwrites a holder', ", 'NX'", ''],
  ['takes any record that begins with its name for its own', "not string.find(rest, '\\n', 1, true)", 'true'],
])('a fast pass that %s is caught', async (_, text, by) => {
  expect((await compare(replaced(OBSERVED, text, by), SEEDS)).difference).toBeDefined();
});
