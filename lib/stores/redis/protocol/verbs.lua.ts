import { Assert, luaConstants, Place } from './codes.js';

/** What each verb does to a record. `own` is the entry of the claim that asks, if it has one. */
export const VERBS = /* lua */ `
${luaConstants('PLACE_', Place)}
${luaConstants('ASSERT_', Assert)}
local verbs = {}

local function busy(record)
  local holder, deadline = '', now
  for _, entry in ipairs(record.holders) do
    if entry.state and entry.deadline > deadline then holder, deadline = entry.name, entry.deadline end
  end
  return { BUSY, holder, deadline - now }
end

-- Old data can bring back a hold that has ended. Its client releases it when it is woken.
local function wakeGhosts(key, record)
  for _, entry in ipairs(record.holders) do
    if entry.state == 'h' and entry.token + 0 < ghosts + 0 then wake(key, entry) end
  end
end

-- Acquire. A repeat writes again, which WAIT needs in order to count replicas.
function verbs.a(record, own, name, order, key)
  if own and own.state ~= 'w' then
    -- Assertions can leave a semaphore over its limit.
    if own.state ~= 'h' or not admits(order.kind, record.kind, record.count - 1) then return busy(record) end
  else
    local limit = otherLimit(record, order.kind)
    if limit then return { LIMIT, limit } end
    local vanished = order.flag == PLACE_EXPECTED and not own
    if vanished or order.flag == PLACE_ONLY or not mayEnter(record, name, order.kind, order.rank) then
      if not own then wakeGhosts(key, record) end
      if order.flag ~= PLACE_NONE then enqueue(record, name, order.kind, order.rank) end
      return vanished and VANISHED or busy(record)
    end
  end
  local token = math.max(micros, record.token + 1, order.token)
  hold(record, name, order.kind, token, order.ms)
  return token
end

-- Removes the holders that cannot stand beside this hold, unless one of them was granted after it.
local function displace(record, name, order, key)
  local rivals = {}
  for _, entry in ipairs(record.holders) do
    if entry.state and entry.name ~= name and (entry.kind ~= order.kind or entry.kind == 'w') then
      if entry.token + 0 > order.token then return false end
      rivals[#rivals + 1] = entry
    end
  end
  for _, entry in ipairs(rivals) do
    remove(record, entry)
    wake(key, entry)
  end
  return true
end

-- Renew, or assert a hold that the server does not know of.
function verbs.r(record, own, name, order, key)
  if own and own.state == 'x' then return REVOKED end
  if own and own.state == 'l' then return GONE end
  if not own or own.state == 'w' then
    if order.flag == ASSERT_NEVER then return GONE end
    if order.flag == ASSERT_IFFREE and not admits(order.kind, record.kind, record.count) then return GONE end
    if not displace(record, name, order, key) then return OVERTAKEN end
  end
  hold(record, name, order.kind, order.token, order.ms)
  return OK
end

-- Release, or leave the queue. The key stays taken for ms.
function verbs.d(record, own, _, order)
  if not own then return GONE end
  record.token = math.max(record.token, order.token)
  if order.ms > 0 and (own.state == 'h' or own.state == 'l') then
    update(record, own, 'l', own.token, now + order.ms)
  else
    remove(record, own)
    record.freed = true
  end
  return OK
end

-- Yield a grant that cannot be used, and wait on. The token keeps a late yield away from a later grant.
function verbs.y(record, own, name, order)
  if not own or own.state == 'w' or tonumber(own.token) ~= order.token then return GONE end
  remove(record, own)
  enqueue(record, name, order.kind, order.rank).yielded = true
  record.freed = true
  return OK
end

-- Revoke another client's hold. It stays until its holder lets go, or its lease runs out.
function verbs.x(record, own, _, _, key)
  if not own or own.state == 'w' then return GONE end
  wake(key, own)
  if own.state == 'l' then return verbs.d(record, own, nil, { token = 0, ms = 0 }) end
  update(record, own, 'x', own.token, own.deadline)
  return OK
end

-- Inspect. Like every verb, it also clears what has expired.
function verbs.i(record)
  local holders, waiters = {}, {}
  for _, entry in ipairs(record.holders) do
    if entry.state then holders[#holders + 1] = { entry.name, tonumber(entry.token), math.max(entry.deadline - now, 0) } end
  end
  for _, entry in ipairs(record.waiters) do
    if entry.state then waiters[#waiters + 1] = entry.name end
  end
  if record.stored and #holders + #waiters == 0 then record.changed = true end
  return { STATE, holders, waiters }
end
`;
