import { TOKENS_PER_PERMIT } from '../../../core/store/lock-store.js';
import { Assert, luaConstants, Place } from './codes.js';

/** How far ahead of the clock, in microseconds, permits may draw spare tokens. After a loss only the clock keeps tokens rising. */
const MOST_AHEAD = 2000;

/** What each verb does to a record. `own` is the entry of the claim that asks, if it has one. */
export const VERBS = /* lua */ `
${luaConstants('PLACE_', Place)}
${luaConstants('ASSERT_', Assert)}
local verbs = {}

-- Names a cooldown, or else the holder whose lease ends last.
local function busy(record, rest)
  local holder, deadline = '', now
  for _, entry in ipairs(record.holders) do
    if entry.state and entry.deadline >= deadline and (entry.cooling or record.coolings == 0) then
      holder, deadline = entry.name .. entry.notes, entry.deadline
    end
  end
  return { BUSY, holder, deadline - now, rest or 0 }
end

local function nextToken(record, order)
  return math.max(micros, record.token + 1, order.token)
end

-- Old data can bring back a hold that has ended. Its client releases it when it is woken.
local function wakeGhosts(key, record)
  for _, entry in ipairs(record.holders) do
    if entry.state == 'h' and entry.token + 0 < ghosts then wake(key, entry) end
  end
end

-- Acquire. A repeat writes again, which WAIT needs in order to count replicas.
function verbs.a(record, own, name, order, key)
  if record.coolings > 0 then return busy(record) end
  if own and own.state ~= 'w' then
    -- Assertions can leave a semaphore over its limit.
    if own.state ~= 'h' or not admits(order, record.kind, record.taken - own.permits) then return busy(record) end
  else
    local vanished = order.flag == PLACE_EXPECTED and not own
    if vanished or order.flag == PLACE_ONLY or not mayEnter(record, name, order) then
      if not own then wakeGhosts(key, record) end
      local rest = order.flag ~= PLACE_NONE and select(2, enqueue(record, name, order))
      return vanished and VANISHED or busy(record, rest)
    end
  end
  local token = nextToken(record, order)
  hold(record, name, order, token)
  if order.rank > 0 and token > micros then return { AHEAD, token } end
  if not order.spares or token > micros + ${MOST_AHEAD} then return token end
  record.token = token + ${TOKENS_PER_PERMIT}
  return { SPARES, token }
end

-- Removes the holders that cannot stand beside this hold, unless one of them was granted after it.
local function displace(record, order, key)
  local rivals = {}
  for _, entry in ipairs(record.holders) do
    if entry.state and not entry.cooling and (entry.kind ~= order.kind or entry.kind == 'w') then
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
    if order.flag == ASSERT_IFFREE and not admits(order, record.kind, record.taken) then return GONE end
    if not order.cooling and not displace(record, order, key) then return OVERTAKEN end
  end
  hold(record, name, order, order.token)
  return OK
end

-- Release, or leave the queue. The key stays taken for ms.
function verbs.d(record, own, _, order)
  if not own then return GONE end
  record.token = math.max(record.token, order.token)
  if order.ms > 0 and (own.state == 'h' or own.state == 'l') then
    tally(record, own, -1)
    tally(record, annotate(own, order.kind, order.notes), 1)
    update(record, own, 'l', own.token, now + order.ms)
    record.freed = record.freed or own.cooling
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
  enqueue(record, name, order).yielded = true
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

local function holderWith(record, note)
  for _, entry in ipairs(record.holders) do
    if entry.state and string.find(entry.notes, note, 1, true) then return entry end
  end
end

-- Hand over: the hold lingers with a ticket, under a name that no release of its claim can reach.
function verbs.h(record, own, name, order)
  if holderWith(record, string.match(order.notes, ';t=[^;]+')) then return OK end
  if not own or own.state ~= 'h' then return own and own.state == 'x' and REVOKED or GONE end
  remove(record, own)
  hold(record, name .. 't', order, order.token).state = 'l'
  return OK
end

-- Take over the hold with a ticket. The new holder keeps it as used, which stops a rival on its way through a quorum.
function verbs.t(record, own, name, order)
  local ticket = string.match(order.notes, ';u=([^;]+)')
  if own and own.state == 'w' then remove(record, own) end
  if not record.byName[name] then
    local waiting = holderWith(record, ';t=' .. ticket)
    if not waiting or waiting.state ~= 'l' then return holderWith(record, ';u=' .. ticket) and OVERTAKEN or GONE end
    remove(record, waiting)
  elseif own.state ~= 'h' then return GONE end
  local token = nextToken(record, order)
  hold(record, name, order, token)
  return token
end

-- Inspect. Like every verb, it also clears what has expired.
function verbs.i(record)
  local holders, waiters = {}, {}
  for _, entry in ipairs(record.holders) do
    if entry.state then
      local heldFor = math.max(math.floor((micros - entry.token) / 1000), 0)
      holders[#holders + 1] = { entry.name .. entry.notes, entry.kind, entry.token + 0, math.max(entry.deadline - now, 0), heldFor }
    end
  end
  for _, entry in ipairs(record.waiters) do
    if entry.state then waiters[#waiters + 1] = entry.name end
  end
  if record.stored and #holders + #waiters == 0 then record.changed = true end
  return { STATE, holders, waiters }
end
`;
