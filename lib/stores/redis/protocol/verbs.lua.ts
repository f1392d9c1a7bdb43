/** What each verb does to a record. `own` is the entry of the claim that asks, if it has one. */
export const VERBS = /* lua */ `
local verbs = {}

local function busy(record)
  local holder, deadline = '', now
  for _, entry in ipairs(record.holders) do
    if entry.state and entry.deadline > deadline then holder, deadline = entry.name, entry.deadline end
  end
  return { BUSY, holder, deadline - now }
end

-- Acquire; the flag keeps a place in the queue. A repeat writes again, which WAIT needs in order to count replicas.
function verbs.a(record, own, name, order)
  if own and own.state ~= 'h' and own.state ~= 'w' then return busy(record) end
  if not own or own.state == 'w' then
    local limit = otherLimit(record, order.kind)
    if limit then return { LIMIT, limit } end
    if not mayEnter(record, name, order.kind, order.rank) then
      if order.flag then enqueue(record, name, order.kind, order.rank) end
      return busy(record)
    end
  end
  local token = math.max(micros, record.token + 1, order.token)
  hold(record, name, order.kind, token, order.ms)
  return token
end

-- Renew; the flag asserts a hold that this server does not know of, if nobody is in the way.
function verbs.r(record, own, name, order)
  if own and own.state == 'x' then return REVOKED end
  if own and own.state == 'l' then return GONE end
  local known = own and own.state == 'h'
  if not known and not (order.flag and admits(order.kind, record.kind, record.count)) then return GONE end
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
  if own.state == 'l' then return verbs.d(record, own, nil, { token = 0, ms = 0 }) end
  update(record, own, 'x', own.token, own.deadline)
  wake(key, own)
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
