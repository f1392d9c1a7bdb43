import { luaConstants, Place, REPLY } from './codes.js';
import { QUEUE } from './queue.lua.js';
import { COLUMN, RECORD } from './record.lua.js';
import { VERBS } from './verbs.lua.js';

/** How many arguments come before those of the operations. */
export const SETTINGS = 4;

const HOLDING = 'h'.charCodeAt(0);
const MAY_EXPIRE = '1'.charCodeAt(0);
const PLACE_WANTED = `${Place.wanted}`.charCodeAt(0);

/** Serves one operation on a key that nobody else wants. It defines no function, since Lua builds those on every call. */
const FAST_PASS = /* lua */ `
    if verb == 'a' then
      if token == '0' and string.byte(order, -1) <= ${PLACE_WANTED} then
        if not head then
          local fraction = time[2] .. ''
          local stamp = time[1] .. string.sub('00000', #fraction) .. fraction
          head = 'nrl1 ' .. stamp .. '\\nh ' .. kind .. ' ' .. stamp .. string.format(' %.0f ', now + ms) .. client
        end
        local set
        if expires then set = redis.pcall('SET', key, head .. id, 'NX', 'PX', ms)
        else set = redis.pcall('SET', key, head .. id, 'NX') end
        if set and set.ok then result = micros end
      end
    elseif sole and plain then
      redis.call('DEL', key)
      result = OK
    elseif sole and string.byte(sole, ${COLUMN.state}) == ${HOLDING} then
      local highest, deadline = string.sub(sole, ${COLUMN.highest}) + 0, string.sub(sole, ${COLUMN.deadline}) + 0
      -- A token that is the key's highest, and behind the clock, leaves no floor to keep.
      if token + 0 < micros and token + 0 >= highest and deadline >= now then
        if verb == 'd' and ms == '0' then
          redis.call('DEL', key)
          result = OK
        elseif verb == 'r' and deadline <= now + ms then
          local value, set = string.format('nrl1 %s\\nh %s %s %.0f %s%s', token, kind, token, now + ms, client, id), nil
          if expires then set = redis.pcall('SET', key, value, 'PX', ms) else set = redis.pcall('SET', key, value) end
          if set.ok then result = OK end
        end
      end
    end
`;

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
 * then     for each key a claim's id, and `<verb> <kind> <ms> <token> <rank> <flag>`, or `d` for a plain release
 *
 * Result: for each operation a token, one of REPLY, or a list that begins with one. A lone number is not in a list.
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

local results, left, contended
local time, micros, now, expires
local parsed, verb, kind, ms, token, head

for index = 1, count do
  local key, id, order, result = KEYS[index], ARGV[2 * index + ${SETTINGS - 1}], ARGV[2 * index + ${SETTINGS}], nil
  local plain = order == 'd'
  if plain then
    parsed, verb = order, order
  elseif order ~= parsed then
    local lastKind, lastMs = kind, ms
    parsed, verb, kind, ms, token = order, string.match(order, '^(%a) (%w+) (%d+) (%d+)')
    if kind ~= lastKind or ms ~= lastMs then head = nil end
  end
  local untouched = not contended or not contended[key]

  -- The record, if this exclusive or read claim is all that it holds.
  local sole
  if untouched and (verb == 'd' or verb == 'r') then
    local value = redis.pcall('GET', key)
    sole = type(value) == 'string' and string.sub(value, ${COLUMN.name}) == client .. id and value
  end
  if not micros and not (sole and plain) then
    time = redis.call('TIME')
    micros, expires = time[1] * 1000000 + time[2], string.byte(settings) == ${MAY_EXPIRE}
    now = (micros - micros % 1000) / 1000
    if not refusal and now > notAfter + 0 then refusal = LATE end
  end

  if refusal and (verb == 'a' or verb == 'r') then
    result = refusal
  elseif untouched then${FAST_PASS}  end

  if result and count == 1 then return result end
  results = results or {}
  results[index] = result or 0
  if not result then
    if not left then left, contended = {}, {} end
    left[#left + 1], contended[key] = index, true
  end
end
if not left then return results end

-- The general pass. Each record is read once and saved once, however many operations it gets.
local slack, ghosts, channels = string.match(settings, '^%d (%d+) (%d+) (.*)$')
${RECORD}
${QUEUE}
${VERBS}
local records = {}
for _, index in ipairs(left) do
  local id, text = ARGV[2 * index + ${SETTINGS - 1}], ARGV[2 * index + ${SETTINGS}]
  local verb = string.sub(text, 1, 1)
  local key, name = KEYS[index], verb == 'x' and id or client .. id
  local kind, ms, token, rank, flag = string.match(text, '^%a (%w+) (%d+) (%d+) (%d+) (%d)$')
  local order = { kind = kind, ms = (ms or 0) + 0, token = (token or 0) + 0, rank = (rank or 0) + 0, flag = (flag or 0) + 0 }
  if records[key] == nil then records[key] = load(key) end
  local record = records[key]
  results[index] = record and verbs[verb](record, record.byName[name], name, order, key) or FOREIGN
end
for key, record in pairs(records) do
  if record and record.changed then save(key, record) end
  if record and record.freed then wakeNext(key, record) end
end
return results
`;
