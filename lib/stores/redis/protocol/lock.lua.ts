import { QUEUE } from './queue.lua.js';
import { RECORD } from './record.lua.js';
import { VERBS } from './verbs.lua.js';

export const REPLY = { ok: 0, gone: -1, revoked: -2, foreign: -3, busy: -4, limit: -5, state: -6 } as const;

/**
 * Runs a batch of operations, one for each key.
 *
 * KEYS     the locks' keys; one may stand several times
 * ARGV[1]  the time in milliseconds after which nothing but a plain release may run
 * ARGV[2]  the client's name and '#'
 * ARGV[3]  `<ttl> <slack> <channels>`: 1 if keys may have a TTL and 0 where that would let the server evict them,
 *          how many milliseconds a holder may be overdue, and what wake-up channels begin with
 * then     for each key a claim's id, and `<verb> <kind> <ms> <token> <rank> <flag>`, or `d` for a plain release
 *
 * Result: for each operation a token, one of REPLY, or a list that begins with one. A lone number is not in a list.
 *
 * The first pass serves keys that nobody else wants. It defines no function, since Lua builds those on every call.
 */
export const LOCK_SCRIPT = /* lua */ `
local string, redis, KEYS, ARGV = string, redis, KEYS, ARGV
local notAfter, client, settings = ARGV[1], ARGV[2], ARGV[3]
local OK, GONE, REVOKED, FOREIGN = ${REPLY.ok}, ${REPLY.gone}, ${REPLY.revoked}, ${REPLY.foreign}

local results, left, contended
local time, micros, now, expires
local parsed, verb, kind, ms, token, head

for index = 1, #KEYS do
  local key, id, order, result = KEYS[index], ARGV[2 * index + 2], ARGV[2 * index + 3], nil
  local plain = order == 'd'
  if not plain and order ~= parsed then
    local lastKind, lastMs = kind, ms
    parsed, verb, kind, ms, token = order, string.match(order, '^(%a) (%w+) (%d+) (%d+)')
    if kind ~= lastKind or ms ~= lastMs then head = nil end
  end
  local untouched = not contended or not contended[key]

  -- A record with one exclusive or read claim in it has that claim's name from column 58 on.
  local sole
  if untouched and (plain or verb == 'd' or verb == 'r') then
    local value = redis.pcall('GET', key)
    sole = type(value) == 'string' and string.sub(value, 58) == client .. id and value
  end
  if sole and plain then
    redis.call('DEL', key)
    result = OK
  elseif not micros then
    time = redis.call('TIME')
    micros, expires = time[1] * 1000000 + time[2], string.byte(settings) == 49
    now = (micros - micros % 1000) / 1000
    if now > notAfter + 0 then return redis.error_reply('LATE the request reached Redis too late') end
  end

  if untouched and not plain then
    local value, set
    if verb == 'a' and token == '0' then
      if not head then
        local stamp = time[1] .. string.sub('00000', #time[2]) .. time[2]
        head = 'nrl1 ' .. stamp .. '\\nh ' .. kind .. ' ' .. stamp .. string.format(' %.0f ', now + ms) .. client
      end
      if expires then set = redis.pcall('SET', key, head .. id, 'NX', 'PX', ms)
      else set = redis.pcall('SET', key, head .. id, 'NX') end
      if set and set.ok then result = micros end
    elseif sole and string.byte(sole, 23) == 104 and token + 0 < micros and token + 0 >= string.sub(sole, 6, 21) + 0 then
      -- It is in state h, and its token is the highest on the key but behind the clock, so no floor has to be kept.
      local deadline = string.sub(sole, 44, 56) + 0
      if verb == 'd' and ms == '0' then
        redis.call('DEL', key)
        result = OK
      elseif verb == 'r' and deadline >= now and deadline <= now + ms then
        value = string.format('nrl1 %s\\nh %s %s %.0f %s%s', token, kind, token, now + ms, client, id)
        if expires then set = redis.pcall('SET', key, value, 'PX', ms) else set = redis.pcall('SET', key, value) end
        if set.ok then result = OK end
      end
    end
  end

  if result and #KEYS == 1 then return result end
  results = results or {}
  results[index] = result or 0
  if not result then
    if not left then left, contended = {}, {} end
    left[#left + 1], contended[key] = index, true
  end
end
if not left then return results end

-- The general case. Each record is read once and saved once, however many operations it gets.
local BUSY, LIMIT, STATE = ${REPLY.busy}, ${REPLY.limit}, ${REPLY.state}
local slack, channels = string.match(settings, '^%d (%d+) (.*)$')
${RECORD}
${QUEUE}
${VERBS}
local records = {}
for _, index in ipairs(left) do
  local id, text = ARGV[2 * index + 2], ARGV[2 * index + 3]
  local verb = string.sub(text, 1, 1)
  local key, name = KEYS[index], verb == 'x' and id or client .. id
  local kind, ms, token, rank, flag = string.match(text, '^%a (%w+) (%d+) (%d+) (%d+) (%d)$')
  local order = { kind = kind, ms = tonumber(ms or 0), token = tonumber(token or 0), rank = tonumber(rank or 0), flag = flag == '1' }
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
