import { WRITE } from '../protocol/write.lua.js';

/**
 * Runs one request on a roster. The types in stores/roster/roster.ts are both its contract and its format, as JSON.
 *
 * KEYS     the roster, its list, the instance's heartbeat, a key that never exists, and the heartbeats of `names`.
 *          Thanks to the fourth, a migrating slot refuses all instances alike. With no keys, it only reads the server
 * ARGV[1]  the request, with `name`, `channel`, `scope`, `settled` (the scope may be recorded) and `identify`
 * ARGV[2]  the keys, for a proxy that takes only one in KEYS
 *
 * Result: seconds, microseconds, run_id, stamp, roster, list, replaced, intact, own sequence number, then heartbeats.
 */
export const ROSTER_SCRIPT = /* lua */ `
local request = cjson.decode(ARGV[1])
local keys = ARGV[2] and cjson.decode(ARGV[2]) or KEYS
local rosterKey, listKey, ownKey, FIRST_NAME = keys[1], keys[2], keys[3], 5
local verb, name = request.verb, request.name
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function field(section, pattern)
  local info = request.identify and redis.pcall('INFO', section)
  return type(info) == 'string' and string.match(info, pattern)
end
local server, promotion = field('server', 'run_id:(%w+)'), field('replication', 'master_replid2:(%w+)')
if not (server and promotion) then server, promotion = '', '' end
if not rosterKey then return { time[1], time[2], server } end
${WRITE}
local function read(key)
  local text = redis.call('GET', key)
  if not text then return nil end
  local valid, value = pcall(cjson.decode, text)
  if valid and type(value) == 'table' then return value, text end
end

local roster, rosterText = read(rosterKey)
local own = read(ownKey)
local written = own and own.sequence or 0
local function stamp() return roster and roster.epoch .. ' ' .. roster.version or '' end

-- Redis sets master_replid2 back to zeros some time after a promotion, which is no news.
local function replaced()
  return server ~= '' and (roster.server ~= server or (roster.promotion ~= promotion and string.find(promotion, '[^0]')))
end

-- A request that is older than the instance's last heartbeat has been overtaken, and changes nothing.
local timely = written < request.sequence
local intact = roster and roster.epoch == request.epoch and not replaced() and written >= request.written
local list, listText, listChanged, rosterChanged, news
if roster and (not intact or verb ~= 'beat' or roster.version ~= request.version) then
  list, listText = read(listKey)
  intact = intact and list
end

local function remove(other, key)
  redis.call('DEL', key)
  if list[other] then list[other], listChanged = { state = 'gone', timeout = 0, wait = 0 }, true end
end

if verb == 'call' and timely and request.expected == stamp() then
  roster = { format = 1, epoch = request.next, version = 0, since = 0, server = server, promotion = promotion,
    cause = request.cause, scope = request.scope }
  list, listChanged, news, intact = request.list, true, true, false
  for index = FIRST_NAME, #keys do redis.call('DEL', keys[index]) end
elseif verb == 'leave' and list and (request.from or roster.epoch) == roster.epoch then
  remove(name, ownKey)
  news = true
elseif intact and timely and verb ~= 'call' and verb ~= 'leave' then
  if verb == 'answer' then
    local before = list[name]
    news = not before or before.state == 'gone' or before.timeout < request.timeout
    for other, entry in pairs(roster.open and request.list or {}) do
      local listed = list[other]
      if not listed or (listed.state == 'absent' and listed.timeout < entry.timeout) then list[other] = entry end
    end
    list[name], listChanged = { state = 'present', timeout = request.timeout, wait = request.timeout }, true
  elseif verb == 'strike' then
    for index, other in ipairs(request.names) do
      if list[other] and list[other].state == 'absent' then remove(other, keys[FIRST_NAME + index - 1]) end
    end
  elseif verb == 'prune' and not roster.open then
    local beat = read(keys[FIRST_NAME])
    if (beat and beat.sequence or 0) == request.last then remove(request.names[1], keys[FIRST_NAME]) end
  end
  if verb == 'answer' or (own and own.epoch == roster.epoch) then
    written = request.sequence
    write(ownKey, cjson.encode({ epoch = roster.epoch, sequence = written, version = request.version,
      timeout = request.timeout, at = now }))
    if request.confirmed and roster.since == 0 then roster.since, rosterChanged = now, true end
    if request.settled and not roster.open and roster.scope ~= request.scope then
      roster.scope, rosterChanged = request.scope, true
    end
  end
end

if listChanged then
  local open = false
  for _, entry in pairs(list) do open = open or entry.state == 'absent' end
  for other, entry in pairs(open and {} or list) do
    if entry.state == 'gone' then list[other] = nil end
  end
  news = news or open ~= roster.open
  roster.open, roster.version, roster.changedAt = open, roster.version + 1, now
  listText = cjson.encode(list)
  write(listKey, listText)
end
if listChanged or rosterChanged then
  rosterText = cjson.encode(roster)
  write(rosterKey, rosterText)
end
-- Only a hint: heartbeats find the change too.
if news and listChanged then redis.pcall('PUBLISH', request.channel, rosterKey) end

local sound = roster and (list or intact)
local result = { time[1], time[2], server, stamp(), sound and rosterText or '', listText or '',
  sound and replaced() and 1 or 0, intact and 1 or 0, written }
for index = FIRST_NAME, verb == 'beat' and #keys or 0 do result[#result + 1] = redis.call('GET', keys[index]) or '' end
return result
`;

/**
 * Shows, on another connection, whether that leads to the server of the instance's heartbeats. It writes, so that
 * a replica refuses it and WAIT has something to wait for. The roster comes first in KEYS, since a proxy may route
 * by that key and ignore hash tags. The heartbeat follows, in KEYS or ARGV, and the last of ARGV says whether to ask INFO.
 *
 * Result: run_id, and the heartbeat.
 */
export const READ_BACK_SCRIPT = /* lua */ `${WRITE}
local info = ARGV[#ARGV] == '1' and redis.pcall('INFO', 'server')
local key = KEYS[2] or ARGV[1]
local beat = redis.call('GET', key)
if beat then write(key, beat) end
return { type(info) == 'string' and string.match(info, 'run_id:(%w+)') or '', beat or '' }
`;

/** Reads the last of its keys. It is a script because some proxies pass nothing else. */
export const READ_SCRIPT = /* lua */ `return redis.call('GET', KEYS[#KEYS]) or ''`;
