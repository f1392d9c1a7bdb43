import { QUEUE } from './queue.lua.js';
import { RECORD } from './record.lua.js';
import { VERBS } from './verbs.lua.js';

export const REPLY = { ok: 0, gone: -1, revoked: -2, foreign: -3, busy: -4, limit: -5, state: -6 } as const;

/**
 * Runs a batch of operations, one for each key.
 *
 * KEYS     the locks' keys; one may stand several times
 * ARGV[1]  the operations, a line each: `<id> <verb> <kind> <ms> <token> <rank> <flag>`, or `<id> d` for a plain release
 * ARGV[2]  the time in milliseconds after which nothing but a plain release may run
 * ARGV[3]  the client's name and '#'
 * ARGV[4]  `<ttl> <slack> <channels>`: 1 if keys may have a TTL and 0 where that would let the server evict them,
 *          how many milliseconds a holder may be overdue, and what wake-up channels begin with
 *
 * Result: for each operation a token, one of REPLY, or a list that begins with one. A lone number is not in a list.
 *
 * The first pass serves keys that nobody else wants. It defines no function, since Lua builds those on every call.
 */
export const LOCK_SCRIPT = /* lua */ `
local operations, notAfter, client, settings = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local OK, GONE, REVOKED, FOREIGN = ${REPLY.ok}, ${REPLY.gone}, ${REPLY.revoked}, ${REPLY.foreign}
local string, redis, KEYS = string, redis, KEYS
local expires = string.byte(settings) == 49

local results, index, left, contended = { 0 }, 0, nil, nil
local time, micros, now, head, headKind, headMs

for id, verb, details in string.gmatch(operations, '(%S+) (%a)([^\\n]*)') do
  index = index + 1
  local key, result = KEYS[index], nil
  local untouched = not contended or not contended[key]

  -- A record with one exclusive or read claim in it has that claim's name from column 58 on.
  local sole
  if untouched and (verb == 'd' or verb == 'r') then
    local value = redis.pcall('GET', key)
    sole = type(value) == 'string' and string.sub(value, 58) == client .. id and value
  end
  if sole and details == '' then
    redis.call('DEL', key)
    result = OK
  elseif not micros then
    time = redis.call('TIME')
    micros = time[1] * 1000000 + time[2]
    now = (micros - micros % 1000) / 1000
    if now > notAfter + 0 then return redis.error_reply('LATE the request reached Redis too late') end
  end

  if untouched and not result and (sole or verb == 'a') then
    local kind, ms, token = string.match(details, '^ (%w+) (%d+) (%d+)')
    local value, set
    if verb == 'a' and token == '0' then
      if kind ~= headKind or ms ~= headMs then
        token, headKind, headMs = string.format('%s%06d', time[1], time[2]), kind, ms
        head = string.format('nrl1 %s\\nh %s %s %.0f %s', token, kind, token, now + ms, client)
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

  results[index] = result or 0
  if not result then
    if not left then left, contended = {}, {} end
    left[#left + 1], contended[key] = { index, id, verb, details }, true
  end
end
if not left then return index == 1 and results[1] or results end

-- The general case. Each record is read once and saved once, however many operations it gets.
local BUSY, LIMIT, STATE = ${REPLY.busy}, ${REPLY.limit}, ${REPLY.state}
local slack, channels = string.match(settings, '^%d (%d+) (.*)$')
${RECORD}
${QUEUE}
${VERBS}
local records = {}
for _, operation in ipairs(left) do
  local index, id, verb, details = unpack(operation)
  local key, name = KEYS[index], verb == 'x' and id or client .. id
  local kind, ms, token, rank, flag = string.match(details, '^ (%w+) (%d+) (%d+) (%d+) (%d)$')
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
