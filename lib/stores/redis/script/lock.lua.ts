import { QUEUE } from './queue.lua.js';
import { RECORD } from './record.lua.js';
import { VERBS } from './verbs.lua.js';

export const REPLY = { ok: 0, gone: -1, revoked: -2, foreign: -3 } as const;

/**
 * Runs a batch of operations, one for each key.
 *
 * KEYS     the locks' keys; one may stand several times
 * ARGV[1]  the operations, a line each: `<id> <verb> <kind> <ms> <token> <rank> <flag>`, or `<id> d` for a plain release
 * ARGV[2]  the client's name
 * ARGV[3]  the time in milliseconds after which the batch must not run
 * ARGV[4]  '1' if keys may have a TTL, '0' where that would let the server evict them
 * ARGV[5]  what wake-up channels begin with
 *
 * Result: for each operation a token, one of REPLY, or a list that begins with 'busy', 'limit' or 'state'.
 */
export const LOCK_SCRIPT = /* lua */ `
local operations, client, notAfter, expires, channels = ARGV[1], ARGV[2] .. '#', ARGV[3], ARGV[4] == '1', ARGV[5]
local OK, GONE, REVOKED, FOREIGN = ${REPLY.ok}, ${REPLY.gone}, ${REPLY.revoked}, ${REPLY.foreign}

local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)
if now > tonumber(notAfter) then return redis.error_reply('LATE the request reached Redis too late') end

-- The general case. Its functions are built only when a batch needs them, and each record is saved once, at the end.
local function openRecords()
  ${RECORD}
  ${QUEUE}
  ${VERBS}
  local records = {}
  local function apply(key, id, order)
    if records[key] == nil then records[key] = load(key) end
    local record = records[key]
    if not record then return FOREIGN end
    local name = order.verb == 'x' and id or client .. id
    return verbs[order.verb](record, record.byName[name], name, order, key)
  end
  local function saveAll()
    for key, record in pairs(records) do
      if record and record.changed then save(key, record) end
      if record and record.freed then wakeNext(key, record) end
    end
  end
  return records, apply, saveAll
end

local function parse(text)
  if text == 'd' then return { verb = 'd', ms = 0, token = 0 } end
  local verb, kind, ms, token, rank, flag = string.match(text, '^(%a) (%w+) (%d+) (%d+) (%d+) (%d)$')
  return { verb = verb, kind = kind, px = ms, ms = ms + 0, token = token + 0, rank = rank + 0, flag = flag == '1' }
end

local results, orders, index = {}, {}, 0
local records, apply, saveAll
for id, text in string.gmatch(operations, '(%S+) ([^\\n]+)') do
  index = index + 1
  local key, result = KEYS[index], nil
  local untouched = not records or records[key] == nil

  -- A record with only this claim in it: its token ends at column 21, and its name begins at column 58.
  if untouched and text == 'd' then
    local value = redis.pcall('GET', key)
    if type(value) == 'string' and string.sub(value, 58) == client .. id and string.sub(value, 6, 21) + 0 < micros then
      redis.call('DEL', key)
      result = OK
    end
  end

  if not result then
    local order = orders[text] or parse(text)
    orders[text] = order
    -- A free key.
    if untouched and order.verb == 'a' and order.token <= micros then
      if not order.head then
        local token = string.format('%.0f', micros)
        order.head = string.format('nrl1 %s\\nh %s %s %.0f %s', token, order.kind, token, now + order.ms, client)
      end
      local set
      if expires then set = redis.pcall('SET', key, order.head .. id, 'NX', 'PX', order.px)
      else set = redis.pcall('SET', key, order.head .. id, 'NX') end
      if set and set.ok then result = micros end
    end
    if not result then
      if not records then records, apply, saveAll = openRecords() end
      result = apply(key, id, order)
    end
  end
  results[index] = result
end
if records then saveAll() end
return results
`;
