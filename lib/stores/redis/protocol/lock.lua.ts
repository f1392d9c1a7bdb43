import { luaConstants, REPLY } from './codes.js';
import { FAST_PASS } from './fast-pass.lua.js';
import { KEEP_PLACE } from './keep-place.lua.js';
import { QUEUE } from './queue.lua.js';
import { COLUMN, RECORD } from './record.lua.js';
import { VERBS } from './verbs.lua.js';

/** How many arguments come before those of the operations. */
export const SETTINGS = 4;

const MAY_EXPIRE = '1'.charCodeAt(0);
const NOTE = ';'.charCodeAt(0);

/**
 * Runs a batch of operations, one for each key.
 *
 * KEYS     the locks' keys, of which one may stand several times. With an epoch, the roster's key comes last
 * ARGV[1]  the time in milliseconds after which nothing may be acquired or renewed
 * ARGV[2]  the client's name and '#'
 * ARGV[3]  `<ttl> <slack> <ghosts> <channels>`: 1 if keys may have a TTL and 0 where that would let the server evict
 *          them, how many milliseconds a holder may be overdue, the token below which a holder may have been revived
 *          by old data, and what wake-up channels begin with
 * ARGV[4]  the epoch in which alone anything may be acquired or renewed, or '' for no check
 * then     for each key a claim's id, and `<verb> <kind> <ms> <token> <rank> <flag><notes>`, or `d` for a plain
 *          release. A `+` before the notes asks for spare tokens
 *
 * Result: for each operation a token, one of REPLY, or a list that begins with one. A number alone
 * stands for all.
 */
export const LOCK_SCRIPT = /* lua */ `
local string, redis, KEYS, ARGV = string, redis, KEYS, ARGV
local notAfter, client, settings, epoch = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
${luaConstants('', REPLY)}

local count, refusal = #KEYS, nil
if epoch ~= '' then
  if not string.find(redis.call('GET', KEYS[count]) or '', epoch, 1, true) then refusal = STALE end
  count = count - 1
end

local freed, common, results, left, contended = 0
local time, micros, now, expires
local parsed, verb, kind, ms, token, flag, notes, head, tokenValue
local lastColumns, highest, deadline

for index = 1, count do
  local key, id, order, result = KEYS[index], ARGV[2 * index + ${SETTINGS - 1}], ARGV[2 * index + ${SETTINGS}], nil
  local plain = order == 'd'
  if plain then
    parsed, verb = order, order
  elseif order ~= parsed then
    local lastKind, lastMs = kind, ms
    parsed, verb, kind, ms, token, flag, notes = order, string.match(order, '^(%a) (%w+) (%d+) (%d+) %d+ (%d%+?)(.*)')
    tokenValue = nil
    if kind ~= lastKind or ms ~= lastMs then head = nil end
  end
  local untouched = not contended or not contended[key]

  -- The record, if this claim is all that it holds.
  local sole
  if untouched and (verb == 'd' or verb == 'r') then
    local value = redis.pcall('GET', key)
    if type(value) == 'string' then
      local name, rest = client .. id, string.sub(value, ${COLUMN.name})
      sole = (rest == name or (string.byte(rest, #name + 1) == ${NOTE} and string.sub(rest, 1, #name) == name
        and not string.find(rest, '\\n', 1, true))) and value
    end
  end
  if not micros and not (sole and plain) then
    time = redis.call('TIME')
    micros, expires = time[1] * 1000000 + time[2], string.byte(settings) == ${MAY_EXPIRE}
    now = (micros - micros % 1000) / 1000
    if not refusal and now > notAfter + 0 then refusal = LATE end
  end

  if refusal and (verb == 'a' or verb == 'r' or verb == 'h' or verb == 't') then
    result = refusal
  elseif untouched then${FAST_PASS}  end

  -- A run of equal releases shares one DEL.
  if freed > 0 and not (result and ARGV[2 * index + ${SETTINGS + 2}] == order) then
    local last = result and index or index - 1
    redis.call('DEL', unpack(KEYS, last - freed + 1, last))
    freed = 0
  end

  if index == 1 then common = result end
  if not results and not (result and result == common) then
    results = {}
    for earlier = 1, index - 1 do results[earlier] = common end
  end
  if results then results[index] = result or 0 end
  if not result then
    if not left then left, contended = {}, {} end
    left[#left + 1], contended[key] = index, true
  end
end
if not left then return results or common end

-- The general pass. Each record is read once and saved once, however many operations it gets.
local slack, ghosts, channels = string.match(settings, '^%d (%d+) (%d+) (.*)$')
slack, ghosts = slack + 0, ghosts + 0
${RECORD}
${QUEUE}
${VERBS}
${KEEP_PLACE}
local records, order = {}, {}
for _, index in ipairs(left) do
  local id, text = ARGV[2 * index + ${SETTINGS - 1}], ARGV[2 * index + ${SETTINGS}]
  local verb = string.sub(text, 1, 1)
  local key, name = KEYS[index], verb == 'x' and id or client .. id
  if text ~= order.text then
    local kind, ms, token, rank, flag, spares, notes = string.match(text, '^%a (%w+) (%d+) (%d+) (%d+) (%d)(%+?)(.*)')
    order = { text = text, ms = (ms or 0) + 0, token = (token or 0) + 0, rank = (rank or 0) + 0, flag = (flag or 0) + 0,
      spares = spares == '+', writtenKind = kind }
    annotate(order, kind, notes or '')
  end
  local polls = verb == 'a' and order.flag == PLACE_EXPECTED and records[key] == nil
  local result = polls and keepPlace(key, name, order.writtenKind, order.notes)
  if not result then
    if records[key] == nil then records[key] = load(key) end
    local record = records[key]
    result = record and verbs[verb](record, record.byName[name], name, order, key) or FOREIGN
  end
  results[index] = result
end
for key, record in pairs(records) do
  if record and record.freed then wakeNext(key, record) end
  if record and record.changed then save(key, record) end
end
return results
`;
